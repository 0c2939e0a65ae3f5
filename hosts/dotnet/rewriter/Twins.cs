using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// A method's twin is an internal copy of it, without the probes that its callers have taken over.
    /// The method itself keeps them, for delegates, virtual calls, reflection and other assemblies.
    /// </summary>
    internal static class Twins
    {
        /// <summary>Only `newobj` can call a constructor before there is a struct, so this makes one and calls the twin.</summary>
        private const string FactoryName = "<new>";

        private static readonly string[] StackReaders = { "GetCallingAssembly", "GetCurrentMethod", "GetExecutingAssembly" };

        /// <summary>Whether the runtime does nothing else for a call of the method, and nothing in it asks where it runs.</summary>
        public static bool CanStandFor(MethodDefinition method, Hazards hazards)
        {
            TypeDefinition owner = method.DeclaringType;
            return method.Module.Assembly != null && !owner.IsInterface && !(owner.IsPrimitive && method.IsConstructor) &&
                   !hazards.InitializesType(method) && !method.Body.HasExceptionHandlers && !ReadsStack(method) &&
                   method.ImplAttributes == (method.ImplAttributes & MethodImplAttributes.AggressiveInlining) &&
                   method.CallingConvention != MethodCallingConvention.VarArg &&
                   method.Body.Instructions.Any(each => each.OpCode == OpCodes.Ret) &&
                   method.Body.Instructions.All(each => each.OpCode != OpCodes.Jmp && each.OpCode != OpCodes.Tail &&
                                                        !ReadsStack(each.Operand as MethodReference));
        }

        public static void Redirect(Instruction call)
        {
            var target = (MethodReference)call.Operand;
            MethodReference twin = call.OpCode == OpCodes.Newobj ? FactoryOf(target)
                : TwinOf(target.GetElementMethod(), target.DeclaringType);
            var instance = target as GenericInstanceMethod;
            if (instance != null)
            {
                var twinInstance = new GenericInstanceMethod(twin);
                instance.GenericArguments.ToList().ForEach(twinInstance.GenericArguments.Add);
                twin = twinInstance;
            }
            call.Operand = twin;
            if (call.OpCode == OpCodes.Newobj)
                call.OpCode = OpCodes.Call;
        }

        public static void Add(MethodDefinition method, ICollection<Instruction> omitted)
        {
            MethodDefinition twin = AddLike(method, NameOf(method), method.ReturnType);
            twin.IsStatic = method.IsStatic;
            twin.HasThis = method.HasThis;
            foreach (GenericParameter parameter in method.GenericParameters)
            {
                var copy = new GenericParameter(parameter.Name, twin) { Attributes = parameter.Attributes };
                twin.GenericParameters.Add(copy);
                foreach (GenericParameterConstraint constraint in parameter.Constraints)
                    copy.Constraints.Add(new GenericParameterConstraint(constraint.ConstraintType));
            }
            foreach (VariableDefinition local in method.Body.Variables)
                Emit.AddLocal(twin.Body, local.VariableType);
            twin.Body.InitLocals = method.Body.InitLocals;
            CopyCode(method.Body, omitted).ForEach(twin.Body.Instructions.Add);
            if (method.IsConstructor && method.DeclaringType.IsValueType)
                AddFactory(method);
        }

        private static bool ReadsStack(MethodReference method)
        {
            return StackReaders.Contains(method?.Name) ||
                   (method as MethodDefinition)?.Attributes.HasFlag(MethodAttributes.RequireSecObject) == true;
        }

        private static string NameOf(MethodReference method) => "<" + method.Name + ">";

        private static TypeReference[] ParametersOf(MethodReference method)
        {
            return method.Parameters.Select(each => each.ParameterType).ToArray();
        }

        // Signatures name type parameters by their positions, so those of the method serve for its twin.
        private static MethodReference TwinOf(MethodReference method, TypeReference owner)
        {
            MethodReference twin = Emit.StaticMethod(owner, NameOf(method), method.ReturnType, ParametersOf(method));
            twin.HasThis = method.HasThis;
            foreach (GenericParameter parameter in method.GenericParameters)
                twin.GenericParameters.Add(new GenericParameter(parameter.Name, twin));
            return twin;
        }

        private static MethodReference FactoryOf(MethodReference constructor)
        {
            TypeReference type = constructor.DeclaringType.GetElementType();
            if (!type.IsValueType)
                type.IsValueType = true; // a reference does not say
            return Emit.StaticMethod(constructor.DeclaringType, FactoryName, WithOwnParameters(type), ParametersOf(constructor));
        }

        private static TypeReference WithOwnParameters(TypeReference type)
        {
            if (!type.HasGenericParameters)
                return type;
            var instance = new GenericInstanceType(type);
            type.GenericParameters.ToList().ForEach(instance.GenericArguments.Add);
            return instance;
        }

        private static MethodDefinition AddLike(MethodDefinition method, string name, TypeReference result)
        {
            MethodDefinition added = Emit.AddMethod(method.DeclaringType, name, result, new Instruction[0], ParametersOf(method));
            added.Attributes = MethodAttributes.Assembly | MethodAttributes.SpecialName | MethodAttributes.Static;
            added.ImplAttributes = MethodImplAttributes.AggressiveInlining;
            return added;
        }

        private static void AddFactory(MethodDefinition constructor)
        {
            TypeReference type = WithOwnParameters(constructor.DeclaringType);
            MethodDefinition factory = AddLike(constructor, FactoryName, type);
            factory.Body.InitLocals = true;
            ILProcessor code = factory.Body.GetILProcessor();
            code.Emit(OpCodes.Ldloca_S, Emit.AddLocal(factory.Body, type));
            foreach (ParameterDefinition parameter in factory.Parameters)
                code.Emit(OpCodes.Ldarg, parameter);
            code.Emit(OpCodes.Call, TwinOf(constructor, type));
            code.Emit(OpCodes.Ldloc_0);
            code.Emit(OpCodes.Ret);
        }

        // Parameters and locals are written as their numbers, so they stay the method's.
        private static List<Instruction> CopyCode(MethodBody body, ICollection<Instruction> omitted)
        {
            var code = new List<Instruction>();
            var copies = new Dictionary<Instruction, Instruction>();
            foreach (Instruction instruction in body.Instructions.Reverse())
            {
                if (!omitted.Contains(instruction))
                {
                    Instruction copy = Instruction.Create(OpCodes.Nop);
                    copy.OpCode = instruction.OpCode;
                    copy.Operand = instruction.Operand;
                    code.Add(copy);
                }
                copies[instruction] = code.Last();
            }
            code.Reverse();
            code.ForEach(copy => Weaver.Retarget(copy, target => copies[target]));
            return code;
        }
    }
}
