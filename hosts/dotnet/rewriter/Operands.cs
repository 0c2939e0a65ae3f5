using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>Follows the evaluation stack through a block, to tell where an instruction's operands came from.</summary>
    internal sealed class Operands
    {
        /// <summary>What pushed each value, the top last. What was there as the block began is not in it.</summary>
        private readonly List<Instruction> sources = new List<Instruction>();

        private readonly MethodBody body;
        private readonly bool hasFixedThis;

        public Operands(MethodDefinition method)
        {
            body = method.Body;
            hasFixedThis = method.HasThis && !body.Instructions.Any(instruction => instruction.Operand == body.ThisParameter);
        }

        /// <summary>Gives each instruction while the stack is as it finds it.</summary>
        public IEnumerable<Instruction> Follow(Block block)
        {
            sources.Clear();
            foreach (Instruction instruction in block.Instructions)
            {
                yield return instruction;
                Instruction top = Source(0);
                int taken = System.Math.Min(CountPopped(instruction), sources.Count);
                sources.RemoveRange(sources.Count - taken, taken);
                if (instruction.OpCode == OpCodes.Dup)
                    sources.AddRange(new[] { top, top });
                else if (Pushes(instruction))
                    sources.Add(instruction);
            }
        }

        /// <summary>What pushed the value that far below the top, or null.</summary>
        public Instruction Source(int depth) => sources.ElementAtOrDefault(sources.Count - 1 - depth);

        /// <summary>Whether that value is an object or an address that cannot be null.</summary>
        public bool IsPresent(int depth)
        {
            switch (Source(depth)?.OpCode.Code)
            {
                case Code.Ldarg_0:
                    return hasFixedThis;
                case Code.Ldarga:
                case Code.Ldarga_S:
                case Code.Ldloca:
                case Code.Ldloca_S:
                case Code.Ldsflda:
                case Code.Newobj:
                    return true;
                case Code.Ldflda:
                    // It checks a reference for null, but only adds to a pointer.
                    return hasFixedThis && Source(depth).Previous?.OpCode == OpCodes.Ldarg_0;
                default:
                    return false;
            }
        }

        private static int CountPopped(Instruction instruction)
        {
            StackBehaviour behaviour = instruction.OpCode.StackBehaviourPop;
            var callee = instruction.Operand as IMethodSignature;
            if (behaviour == StackBehaviour.Varpop && callee != null)
            {
                bool takesThis = callee.HasThis && !callee.ExplicitThis && instruction.OpCode != OpCodes.Newobj;
                return callee.Parameters.Count + (takesThis ? 1 : 0) + (instruction.OpCode == OpCodes.Calli ? 1 : 0);
            }
            // The other behaviours are named after their operands, as in Popref_popi_pop1.
            return behaviour == StackBehaviour.Pop0 ? 0 : 1 + behaviour.ToString().Count(letter => letter == '_');
        }

        private static bool Pushes(Instruction instruction)
        {
            if (instruction.OpCode.StackBehaviourPush != StackBehaviour.Varpush)
                return instruction.OpCode.StackBehaviourPush != StackBehaviour.Push0;
            TypeReference result = ((IMethodSignature)instruction.Operand).ReturnType;
            while (result is IModifierType)
                result = ((IModifierType)result).ElementType;
            return result.MetadataType != MetadataType.Void;
        }
    }
}
