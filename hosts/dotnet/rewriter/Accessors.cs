using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// The methods that only read or write one field, which many of a program's calls go to. Every
    /// runtime inlines them, and a probe would cost more than they do. So the module's own calls
    /// become that read or write, and are counted from the caller's flow. Where the runtime would deny
    /// the caller that field, they go to a twin of the accessor that has no probe.
    /// </summary>
    internal sealed class Accessors
    {
        private const string PermitNamespace = "System.Runtime.CompilerServices";
        private const string PermitName = "IgnoresAccessChecksToAttribute";

        private static readonly Code[] Getter = { Code.Ldarg_0, Code.Ldfld, Code.Ret };
        private static readonly Code[] Setter = { Code.Ldarg_0, Code.Ldarg_1, Code.Stfld, Code.Ret };

        private readonly Dictionary<MethodDefinition, Instruction> accesses;
        private readonly Dictionary<MethodDefinition, List<int>> callers = new Dictionary<MethodDefinition, List<int>>();
        private readonly Dictionary<MethodDefinition, MethodDefinition> twins = new Dictionary<MethodDefinition, MethodDefinition>();
        private readonly ModuleDefinition module;
        private readonly bool canWaiveAccess;

        /// <summary>None of the methods may have probes yet.</summary>
        public Accessors(ModuleDefinition module, IEnumerable<MethodDefinition> methods, bool canWaiveAccess)
        {
            this.canWaiveAccess = canWaiveAccess;
            this.module = module;
            accesses = methods.Where(method => module.Assembly != null && IsAccessor(method) &&
                                               (canWaiveAccess || !method.DeclaringType.HasGenericParameters))
                .ToDictionary(method => method, method => method.Body.Instructions.Last().Previous);
        }

        public bool IsCall(Instruction instruction) => Callee(instruction) != null;

        /// <summary>`sum` has the probes that add up to how often the call returns.</summary>
        public void Replace(Instruction call, List<int> sum)
        {
            MethodDefinition callee = Callee(call);
            if (!callers.ContainsKey(callee))
                callers[callee] = new List<int>();
            callers[callee].AddRange(sum);
            if (!canWaiveAccess)
            {
                call.Operand = TwinOf(callee);
                return;
            }
            var field = (FieldReference)accesses[callee].Operand;
            TypeReference owner = ((MethodReference)call.Operand).DeclaringType;
            call.OpCode = accesses[callee].OpCode;
            call.Operand = owner.IsGenericInstance ? new FieldReference(field.Name, field.FieldType, owner) : field;
        }

        /// <summary>The probes that count the calls which were replaced.</summary>
        public IEnumerable<int> CallersOf(MethodDefinition method)
        {
            return callers.ContainsKey(method) ? callers[method] : Enumerable.Empty<int>();
        }

        /// <summary>Lets the callers reach private fields. CoreCLR knows this attribute by its name alone.</summary>
        public void Finish()
        {
            if (callers.Count == 0 || !canWaiveAccess)
                return;
            MethodDefinition constructor = module.GetType(PermitNamespace, PermitName)?.Methods.FirstOrDefault(
                method => method.IsConstructor && method.Parameters.Count == 1) ?? AddPermitType();
            var permit = new CustomAttribute(constructor);
            permit.ConstructorArguments.Add(new CustomAttributeArgument(module.TypeSystem.String, module.Assembly.Name.Name));
            module.Assembly.CustomAttributes.Add(permit);
        }

        private static bool IsAccessor(MethodDefinition method)
        {
            Code[] shape = method.Parameters.Count == 0 ? Getter : Setter;
            if (!method.HasThis || method.Parameters.Count > 1 || method.IsConstructor || method.HasGenericParameters ||
                method.ImplAttributes != (method.ImplAttributes & MethodImplAttributes.AggressiveInlining) ||
                !method.Body.Instructions.Select(instruction => instruction.OpCode.Code).SequenceEqual(shape))
                return false;
            var field = (FieldReference)method.Body.Instructions.Last().Previous.Operand;
            TypeDefinition owner = method.DeclaringType;
            TypeReference value = shape == Getter ? method.ReturnType : method.Parameters[0].ParameterType;
            return IsItself(field.DeclaringType, owner) && NeedsNoConversion(field.FieldType, value) &&
                   (!owner.IsValueType || owner.IsBeforeFieldInit || !Hazards.HasInitializer(owner));
        }

        private static bool IsItself(TypeReference type, TypeDefinition owner)
        {
            var instance = type as GenericInstanceType;
            return instance == null ? type == owner
                : instance.ElementType == owner && instance.GenericArguments.SequenceEqual(owner.GenericParameters);
        }

        // A call converts a number that it passes, as from a double to a float.
        private static bool NeedsNoConversion(TypeReference field, TypeReference value)
        {
            return field.FullName == value.FullName || !(field.IsValueType || value.IsValueType);
        }

        private MethodDefinition Callee(Instruction call)
        {
            var target = call.Operand as MethodReference;
            if ((call.OpCode != OpCodes.Call && call.OpCode != OpCodes.Callvirt) || accesses.Count == 0 ||
                call.Previous?.OpCode.OpCodeType == OpCodeType.Prefix || !Original.IsDefinedIn(module, target.DeclaringType))
                return null;
            MethodDefinition callee = target.Resolve();
            bool isKnown = callee != null && (call.OpCode == OpCodes.Call || !callee.IsVirtual);
            return isKnown && accesses.ContainsKey(callee) ? callee : null;
        }

        private MethodDefinition TwinOf(MethodDefinition accessor)
        {
            if (twins.ContainsKey(accessor))
                return twins[accessor];
            Instruction access = accesses[accessor];
            IEnumerable<Instruction> code = Emit.Plain(OpCodes.Ldarg_0, OpCodes.Ldarg_1).Take(1 + accessor.Parameters.Count).Concat(
                new[] { Instruction.Create(access.OpCode, (FieldReference)access.Operand), Instruction.Create(OpCodes.Ret) });
            MethodDefinition twin = Emit.AddMethod(accessor.DeclaringType, "<" + accessor.Name + ">", accessor.ReturnType, code,
                                                   accessor.Parameters.Select(each => each.ParameterType).ToArray());
            twin.Attributes = MethodAttributes.Assembly | MethodAttributes.SpecialName;
            twin.HasThis = true;
            twin.NoInlining = false;
            return twins[accessor] = twin;
        }

        private MethodDefinition AddPermitType()
        {
            TypeReference attribute = Emit.CoreType(module, "System", "Attribute");
            var type = new TypeDefinition(PermitNamespace, PermitName, TypeAttributes.Sealed, attribute);
            module.Types.Add(type);
            MethodDefinition constructor = Emit.AddMethod(type, ".ctor", module.TypeSystem.Void, Emit.Plain(OpCodes.Ret),
                                                          module.TypeSystem.String);
            constructor.Attributes = MethodAttributes.Public | MethodAttributes.SpecialName | MethodAttributes.RTSpecialName;
            constructor.HasThis = true;
            return constructor;
        }
    }
}
