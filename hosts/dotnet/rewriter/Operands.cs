using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Follows the evaluation stack through a method, to tell where an instruction's operands came
    /// from and which cannot be null. A variable is not null once it was tested or used as an object.
    /// </summary>
    internal sealed class Operands
    {
        private sealed class Value
        {
            public Instruction Source;
            public bool IsPresent;

            /// <summary>The parameter or local that still holds it, if any.</summary>
            public object Variable;
        }

        /// <summary>The top last. What was there as the block began is not in it.</summary>
        private readonly List<Value> stack = new List<Value>();

        private readonly Dictionary<Block, HashSet<object>> presentAtStart = new Dictionary<Block, HashSet<object>>();
        private readonly Variables variables;
        private HashSet<object> present;
        private object tested;

        public Operands(MethodDefinition method, FlowGraph graph)
        {
            variables = new Variables(method);
            var pending = new Queue<Block>(graph.Blocks.Where(block => block.StartsHandler || block == graph.Entry.To));
            foreach (Block block in pending)
                presentAtStart[block] = new HashSet<object>();
            while (pending.Count > 0)
            {
                Block block = pending.Dequeue();
                Begin(block);
                block.Instructions.ForEach(Execute);
                foreach (Edge edge in block.Outgoing.Where(each => Narrow(each.To, PresentAlong(each, block.Last))))
                    pending.Enqueue(edge.To);
            }
        }

        /// <summary>Gives each instruction while the stack is as it finds it.</summary>
        public IEnumerable<Instruction> Follow(Block block)
        {
            Begin(block);
            foreach (Instruction instruction in block.Instructions)
            {
                yield return instruction;
                Execute(instruction);
            }
        }

        /// <summary>What pushed the value that far below the top, or null.</summary>
        public Instruction Source(int depth) => At(depth).Source;

        /// <summary>Whether that value is a struct, or an object or an address that cannot be null.</summary>
        public bool IsPresent(int depth) => At(depth).IsPresent || present.Contains(At(depth).Variable);

        private Value At(int depth) => stack.ElementAtOrDefault(stack.Count - 1 - depth) ?? new Value();

        private void Begin(Block block)
        {
            stack.Clear();
            present = new HashSet<object>(presentAtStart[block]);
        }

        private bool Narrow(Block block, IEnumerable<object> known)
        {
            if (!presentAtStart.ContainsKey(block))
            {
                presentAtStart[block] = new HashSet<object>(known);
                return true;
            }
            int before = presentAtStart[block].Count;
            presentAtStart[block].IntersectWith(known);
            return presentAtStart[block].Count < before;
        }

        // On the way out of a clause, a `finally` may change any variable.
        private IEnumerable<object> PresentAlong(Edge edge, Instruction last)
        {
            string name = last.OpCode.Name;
            if (name.StartsWith("leave", System.StringComparison.Ordinal))
                return new object[0];
            bool jumps = edge.To.First == last.Operand;
            bool isTrue = name == "brtrue" || name == "brtrue.s" ? jumps : (name == "brfalse" || name == "brfalse.s") && !jumps;
            return isTrue && tested != null && edge.From.Outgoing.Count == 2 ? present.Concat(new[] { tested }) : present;
        }

        private void Execute(Instruction instruction)
        {
            Value top = At(0);
            bool isTopPresent = IsPresent(0);
            tested = top.Variable;
            int popped = CountPopped(instruction);
            bool isFirstPresent = popped > 0 && IsPresent(popped - 1);
            if (ChecksForNull(instruction) && At(popped - 1).Variable != null)
                present.Add(At(popped - 1).Variable);
            int taken = System.Math.Min(popped, stack.Count);
            stack.RemoveRange(stack.Count - taken, taken);
            object variable = variables.Of(instruction);
            if (instruction.OpCode == OpCodes.Dup)
                stack.AddRange(new[] { top, top });
            else if (Pushes(instruction))
                stack.Add(Result(instruction, variable, isFirstPresent));
            else if (variable != null)
                Store(variable, isTopPresent);
        }

        private Value Result(Instruction instruction, object variable, bool isOperandPresent)
        {
            Code code = instruction.OpCode.Code;
            bool isPresent = code == Code.Ldarga || code == Code.Ldarga_S || code == Code.Ldloca || code == Code.Ldloca_S ||
                             code == Code.Ldsflda || code == Code.Ldelema || code == Code.Newobj || code == Code.Newarr ||
                             code == Code.Ldstr || (code == Code.Ldflda && isOperandPresent) || variables.IsNeverNull(variable) ||
                             GivesAddress(instruction.Operand as MethodReference, isOperandPresent);
            return new Value { Source = instruction, IsPresent = isPresent, Variable = variables.IsPrivate(variable) ? variable : null };
        }

        // Whether its result is the address of an element, or is worked out from its first operand.
        private static bool GivesAddress(MethodReference callee, bool isOperandPresent)
        {
            string owner = callee?.DeclaringType.GetElementType().FullName;
            return owner == "System.Span`1" || owner == "System.ReadOnlySpan`1" ? callee.Name == "get_Item"
                : owner == "System.Runtime.CompilerServices.Unsafe" && isOperandPresent && callee.ReturnType.IsByReference;
        }

        private void Store(object variable, bool isPresent)
        {
            foreach (Value value in stack.Where(each => each.Variable == variable))
                value.Variable = null;
            if (isPresent && variables.IsPrivate(variable))
                present.Add(variable);
            else
                present.Remove(variable);
        }

        // Whether it throws if its first operand is null. `ldflda` only adds to a pointer.
        private static bool ChecksForNull(Instruction instruction)
        {
            Code code = instruction.OpCode.Code;
            return code == Code.Ldfld || code == Code.Stfld || (code >= Code.Ldlen && code <= Code.Stelem_Any) ||
                   (code == Code.Callvirt && instruction.Previous?.OpCode.OpCodeType != OpCodeType.Prefix);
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
