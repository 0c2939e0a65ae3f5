using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Finds the instructions of a module at which a frame can throw or wait. A method is trusted to
    /// have a `this` and `ref` parameters that are not null, and the types that it names to load.
    /// </summary>
    internal sealed class Hazards
    {
        private const int DeepestCalls = 50;

        private static readonly HashSet<Code> AlwaysHarmless = new HashSet<Code>(
            Enum.GetValues(typeof(Code)).Cast<Code>().Where(code => IsAlwaysHarmless(code.ToString())));

        private readonly HashSet<Instruction> hazards = new HashSet<Instruction>();
        private readonly HashSet<Instruction> throws = new HashSet<Instruction>();
        private readonly HashSet<Instruction> doubtfulCalls = new HashSet<Instruction>();
        private readonly Dictionary<MethodDefinition, bool> returnsAtOnce = new Dictionary<MethodDefinition, bool>();
        private readonly Callees callees;
        private readonly ModuleDefinition module;
        private readonly Hazards library;
        private readonly bool entryInitializesType;
        private int depth;

        /// <summary>None of the methods may have probes yet. `library` may be null.</summary>
        public Hazards(ModuleDefinition module, IEnumerable<MethodDefinition> methods, Callees callees, Probes probes, Hazards library)
        {
            entryInitializesType = probes.EntryInitializesType;
            this.module = module;
            this.callees = callees;
            this.library = library;
            foreach (MethodDefinition method in methods)
                ReturnsAtOnce(method);
        }

        /// <summary>Whether a call of it may run a static constructor first. An object's has run already.</summary>
        public bool InitializesType(MethodDefinition method)
        {
            TypeDefinition owner = method.DeclaringType;
            bool waitsForField = owner.IsBeforeFieldInit && !(entryInitializesType && method.Module == module);
            return (method.IsStatic || method.IsConstructor || owner.IsValueType || owner.IsInterface) &&
                   !waitsForField && HasInitializer(owner);
        }

        public bool Contains(Instruction instruction) => hazards.Contains(instruction);

        public bool AlwaysThrows(Instruction instruction) => throws.Contains(instruction);

        /// <summary>False of a call that may throw for want of an object.</summary>
        public bool IsSureToEnter(Instruction call) => !doubtfulCalls.Contains(call);

        /// <summary>Examines the method when it is first asked about. A recursion counts as a loop.</summary>
        public bool ReturnsAtOnce(MethodDefinition method)
        {
            if (method.Module != module)
                return library.ReturnsAtOnce(method);
            bool known;
            if (returnsAtOnce.TryGetValue(method, out known) || depth == DeepestCalls || !Original.HasCode(method))
                return known;
            returnsAtOnce[method] = false;
            depth++;
            var graph = new FlowGraph(method.Body);
            var operands = new Operands(method, graph);
            int found = graph.Blocks.Sum(block => operands.Follow(block).Count(instruction => Examine(instruction, operands)));
            depth--;
            return returnsAtOnce[method] = found == 0 && !method.IsSynchronized && !graph.Blocks.Any(block => block.IsLoopHead);
        }

        private static bool HasInitializer(TypeDefinition type) => type.Methods.Any(method => method.Name == ".cctor");

        private static bool NeverReturns(MethodDefinition method)
        {
            return method != null && Original.HasCode(method) && method.Body.Instructions.Last().OpCode == OpCodes.Throw &&
                   method.Body.Instructions.All(each => each.OpCode != OpCodes.Ret && each.OpCode != OpCodes.Jmp) &&
                   !Intrinsics.MayBeReplaced(method);
        }

        private static bool IsAlwaysHarmless(string code)
        {
            string[] families = {
                "Nop", "Ldarg", "Ldarga", "Starg", "Ldloc", "Ldloca", "Stloc", "Ldc", "Ldnull", "Ldstr", "Dup", "Pop",
                "Add", "Sub", "Mul", "And", "Or", "Xor", "Shl", "Shr", "Neg", "Not", "Conv", "Ceq", "Cgt", "Clt", "Br",
                "Brtrue", "Brfalse", "Beq", "Bne", "Bge", "Bgt", "Ble", "Blt", "Switch", "Ret", "Isinst", "Sizeof", "Volatile",
                "Unaligned", "Ldtoken", "Ldftn"
            };
            return families.Contains(code.Split('_')[0]) && !code.Contains("Ovf");
        }

        private static bool IsPositiveConstant(Instruction source)
        {
            long value = source?.OpCode.Name.StartsWith("ldc.i") != true ? 0
                       : source.Operand != null ? Convert.ToInt64(source.Operand) : source.OpCode.Value - OpCodes.Ldc_I4_0.Value;
            return value > 0;
        }

        // This is what the compiler makes of a constant array of bytes.
        private static bool IsSpanOfConstants(MethodReference constructor, Operands operands)
        {
            return constructor.DeclaringType.FullName == "System.ReadOnlySpan`1<System.Byte>" && constructor.Parameters.Count == 2 &&
                   constructor.Parameters[0].ParameterType.IsPointer && IsPositiveConstant(operands.Source(0));
        }

        private static bool IsOfType(MethodReference method, string name)
        {
            return method?.Name == name && method.DeclaringType.FullName == "System.Type";
        }

        // Gives whether it is a hazard.
        private bool Examine(Instruction instruction, Operands operands)
        {
            if (IsHarmless(instruction, operands))
                return false;
            if (instruction.OpCode == OpCodes.Throw || NeverReturns(callees.Of(instruction)))
                throws.Add(instruction);
            if (instruction.OpCode == OpCodes.Callvirt && !operands.IsPresent(((MethodReference)instruction.Operand).Parameters.Count))
                doubtfulCalls.Add(instruction);
            return hazards.Add(instruction);
        }

        private bool IsHarmless(Instruction instruction, Operands operands)
        {
            Code code = instruction.OpCode.Code;
            if (code >= Code.Ldind_I1 && code <= Code.Stind_R8)
                return operands.IsPresent(code < Code.Stind_Ref ? 0 : 1);
            switch (code)
            {
                case Code.Ldlen:
                case Code.Ldobj:
                case Code.Ldfld:
                case Code.Ldflda:
                case Code.Initobj:
                    return operands.IsPresent(0);
                case Code.Stobj:
                case Code.Stfld:
                    return operands.IsPresent(1);
                case Code.Ldsfld:
                case Code.Ldsflda:
                case Code.Stsfld:
                    var field = (FieldReference)instruction.Operand;
                    return Original.IsDefinedIn(module, field.DeclaringType) && !HasInitializer(field.DeclaringType.Resolve());
                case Code.Div:
                case Code.Div_Un:
                case Code.Rem:
                case Code.Rem_Un:
                    return IsPositiveConstant(operands.Source(0));
                case Code.Call:
                case Code.Callvirt:
                    return IsHarmlessCall(instruction, (MethodReference)instruction.Operand, operands);
                case Code.Newobj:
                    var constructor = (MethodReference)instruction.Operand;
                    return IsSpanOfConstants(constructor, operands) ||
                           ((callees.Of(instruction) ?? constructor).DeclaringType.IsValueType && HasHarmlessCallee(instruction));
                default:
                    return AlwaysHarmless.Contains(code);
            }
        }

        private bool IsHarmlessCall(Instruction call, MethodReference target, Operands operands)
        {
            if (call.Previous?.OpCode.OpCodeType == OpCodeType.Prefix ||
                (target.HasThis && !operands.IsPresent(target.Parameters.Count)))
                return false;
            if (IsOfType(target, "op_Equality") || IsOfType(target, "op_Inequality"))
                return IsOfType(operands.Source(0)?.Operand as MethodReference, "GetTypeFromHandle");
            if (target.Name == "GetArrayDataReference" && target.DeclaringType.Name == "MemoryMarshal")
                return operands.IsPresent(0);
            return HasHarmlessCallee(call);
        }

        private bool HasHarmlessCallee(Instruction call)
        {
            MethodDefinition callee = callees.Of(call);
            return Intrinsics.IsHarmless((MethodReference)call.Operand) ||
                   (callee != null && !InitializesType(callee) && ReturnsAtOnce(callee));
        }
    }
}
