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

        // Their code is in another assembly, or is replaced by the runtime.
        private static readonly HashSet<string> HarmlessMethods = new HashSet<string>(new[] {
            "Object .ctor GetType", "Type GetTypeFromHandle", "Math Min Max", "ValueTuple`2 .ctor",
            "String get_Length IsNullOrEmpty op_Equality op_Inequality",
            "Nullable`1 .ctor get_HasValue GetValueOrDefault",
            "Span`1 get_Length get_IsEmpty", "ReadOnlySpan`1 get_Length get_IsEmpty",
            "Collections.Generic.List`1 get_Count", "Runtime.CompilerServices.Unsafe Add AddByteOffset As AsRef NullRef SizeOf",
            "Runtime.InteropServices.MemoryMarshal GetReference", "Runtime.Intrinsics.Vector128 get_IsHardwareAccelerated",
            "Numerics.BitOperations LeadingZeroCount Log2 PopCount RotateLeft TrailingZeroCount"
        }.Select(line => line.Split(' ')).SelectMany(words => words.Skip(1).Select(name => "System." + words[0] + "::" + name)));

        private readonly HashSet<Instruction> hazards = new HashSet<Instruction>();
        private readonly Dictionary<MethodDefinition, bool> returnsAtOnce = new Dictionary<MethodDefinition, bool>();
        private readonly ModuleDefinition module;
        private int depth;

        /// <summary>None of the methods may have probes yet.</summary>
        public Hazards(ModuleDefinition module, IEnumerable<MethodDefinition> methods)
        {
            this.module = module;
            foreach (MethodDefinition method in methods)
                ReturnsAtOnce(method);
        }

        public static bool HasInitializer(TypeDefinition type) => type.Methods.Any(method => method.Name == ".cctor");

        public bool Contains(Instruction instruction) => hazards.Contains(instruction);

        private static bool IsAlwaysHarmless(string code)
        {
            string[] families = {
                "Nop", "Ldarg", "Ldarga", "Starg", "Ldloc", "Ldloca", "Stloc", "Ldc", "Ldnull", "Ldstr", "Dup", "Pop",
                "Add", "Sub", "Mul", "And", "Or", "Xor", "Shl", "Shr", "Neg", "Not", "Conv", "Ceq", "Cgt", "Clt", "Br",
                "Brtrue", "Brfalse", "Beq", "Bne", "Bge", "Bgt", "Ble", "Blt", "Switch", "Ret", "Isinst", "Sizeof", "Volatile",
                "Ldtoken", "Ldftn"
            };
            return families.Contains(code.Split('_')[0]) && !code.Contains("Ovf");
        }

        private static bool IsSafeDivisor(Instruction source)
        {
            long value = source?.OpCode.Name.StartsWith("ldc.i") != true ? 0
                       : source.Operand != null ? Convert.ToInt64(source.Operand) : source.OpCode.Value - OpCodes.Ldc_I4_0.Value;
            return value > 0;
        }

        private static bool IsOfType(MethodReference method, string name)
        {
            return method?.Name == name && method.DeclaringType.FullName == "System.Type";
        }

        // Examines the method when it is first asked about. A recursion counts as a loop.
        private bool ReturnsAtOnce(MethodDefinition method)
        {
            bool known;
            if (returnsAtOnce.TryGetValue(method, out known) || depth == DeepestCalls || !Original.HasCode(method))
                return known;
            returnsAtOnce[method] = false;
            depth++;
            var graph = new FlowGraph(method.Body);
            var operands = new Operands(method, graph);
            List<Instruction> found = graph.Blocks.SelectMany(block => operands.Follow(block).Where(
                instruction => !IsHarmless(instruction, operands))).ToList();
            depth--;
            hazards.UnionWith(found);
            return returnsAtOnce[method] = found.Count == 0 && !method.IsSynchronized &&
                                           !graph.Blocks.Any(block => block.IsLoopHead);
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
                    return IsSafeDivisor(operands.Source(0));
                case Code.Call:
                case Code.Callvirt:
                    return IsHarmlessCall(instruction, (MethodReference)instruction.Operand, operands);
                case Code.Newobj:
                    var constructor = (MethodReference)instruction.Operand;
                    return constructor.DeclaringType.IsValueType && IsHarmlessMethod(constructor, false);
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
            return IsHarmlessMethod(target, call.OpCode == OpCodes.Callvirt);
        }

        private bool IsHarmlessMethod(MethodReference target, bool mayBeOverridden)
        {
            if (HarmlessMethods.Contains(target.DeclaringType.GetElementType().FullName + "::" + target.Name))
                return true;
            MethodDefinition callee = Original.IsDefinedIn(module, target.DeclaringType) ? target.Resolve() : null;
            return callee != null && !(mayBeOverridden && callee.IsVirtual) &&
                   (callee.DeclaringType.IsBeforeFieldInit || !HasInitializer(callee.DeclaringType)) &&
                   ReturnsAtOnce(callee);
        }
    }
}
