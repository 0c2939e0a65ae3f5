using System.Collections.Generic;
using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>Finds a method's basic blocks by the rule that .NET's JIT follows.</summary>
    internal static class Blocks
    {
        /// <summary>The first instruction of each reachable block, in order.</summary>
        public static List<Instruction> FindStarts(MethodBody body)
        {
            var starts = new HashSet<Instruction> { body.Instructions[0] };
            foreach (Instruction instruction in body.Instructions)
            {
                starts.UnionWith(Targets(instruction));
                if (!FallsThrough(instruction) || instruction.OpCode.FlowControl == FlowControl.Cond_Branch)
                    starts.Add(instruction.Next);
            }
            foreach (ExceptionHandler clause in body.ExceptionHandlers)
            {
                starts.UnionWith(new[] {
                    clause.TryStart, clause.TryEnd, clause.HandlerStart, clause.HandlerEnd, clause.FilterStart
                });
            }
            starts.IntersectWith(FindReachable(body));
            return body.Instructions.Where(starts.Contains).ToList();
        }

        public static HashSet<Instruction> FindLoopHeads(MethodBody body)
        {
            return new HashSet<Instruction>(body.Instructions.SelectMany(
                branch => Targets(branch).Where(target => target.Offset <= branch.Offset)));
        }

        public static Instruction[] Targets(Instruction instruction)
        {
            var single = instruction.Operand as Instruction;
            return single != null ? new[] { single } : instruction.Operand as Instruction[] ?? new Instruction[0];
        }

        private static bool FallsThrough(Instruction instruction)
        {
            FlowControl flow = instruction.OpCode.FlowControl;
            return flow != FlowControl.Branch && flow != FlowControl.Return && flow != FlowControl.Throw &&
                   instruction.OpCode != OpCodes.Jmp;
        }

        private static HashSet<Instruction> FindReachable(MethodBody body)
        {
            var reached = new HashSet<Instruction>();
            var pending = new Stack<Instruction>(body.ExceptionHandlers.SelectMany(
                clause => new[] { clause.HandlerStart, clause.FilterStart }));
            pending.Push(body.Instructions[0]);
            while (pending.Count > 0)
            {
                Instruction next = pending.Pop();
                if (next == null || !reached.Add(next))
                    continue;
                foreach (Instruction target in Targets(next))
                    pending.Push(target);
                if (FallsThrough(next))
                    pending.Push(next.Next);
            }
            return reached;
        }
    }
}
