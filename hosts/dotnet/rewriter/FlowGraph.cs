using System.Collections.Generic;
using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>A basic block, by the rule that .NET's JIT follows.</summary>
    internal sealed class Block
    {
        public readonly List<Instruction> Instructions = new List<Instruction>();
        public readonly List<Edge> Incoming = new List<Edge>();

        /// <summary>One for each distinct successor.</summary>
        public readonly List<Edge> Outgoing = new List<Edge>();

        /// <summary>In the original.</summary>
        public int Offset;

        public bool StartsHandler;
        public bool IsLoopHead;

        public Instruction First => Instructions[0];
        public Instruction Last => Instructions[Instructions.Count - 1];
    }

    internal sealed class Edge
    {
        /// <summary>Null for the edge by which a call enters.</summary>
        public Block From;

        public Block To;

        public bool IsOnlyWayIn => To.Incoming.Count == 1 && !To.StartsHandler;
    }

    /// <summary>The reachable blocks of a method.</summary>
    internal sealed class FlowGraph
    {
        public FlowGraph(MethodBody body)
        {
            Dictionary<Instruction, Block> blockAt = Split(body);
            Entry = new Edge { To = blockAt[body.Instructions[0]] };
            Entry.To.Incoming.Add(Entry);
            var pending = new Stack<Block>(new[] { Entry.To });
            foreach (Instruction start in body.ExceptionHandlers.SelectMany(HandlerStarts))
            {
                blockAt[start].StartsHandler = true;
                pending.Push(blockAt[start]);
            }
            var reached = new HashSet<Block>();
            while (pending.Count > 0)
            {
                Block block = pending.Pop();
                if (!reached.Add(block))
                    continue;
                foreach (Instruction successor in Successors(block.Last))
                    pending.Push(Connect(block, blockAt[successor]));
            }
            Blocks = reached.OrderBy(block => block.Offset).ToList();
        }

        /// <summary>By rising offset.</summary>
        public List<Block> Blocks { get; }

        public Edge Entry { get; }

        /// <summary>The edges that can be taken, if only the blocks that `canBeLeft` picks lead on.</summary>
        public List<Edge> EdgesReached(System.Func<Block, bool> canBeLeft)
        {
            var edges = new List<Edge> { Entry };
            var reached = new HashSet<Block>();
            var pending = new Stack<Block>(Blocks.Where(block => block.StartsHandler || block == Entry.To));
            while (pending.Count > 0)
            {
                Block block = pending.Pop();
                if (!reached.Add(block) || !canBeLeft(block))
                    continue;
                edges.AddRange(block.Outgoing);
                block.Outgoing.ForEach(edge => pending.Push(edge.To));
            }
            return edges;
        }

        public static Instruction[] Targets(Instruction instruction)
        {
            var single = instruction.Operand as Instruction;
            return single != null ? new[] { single } : instruction.Operand as Instruction[] ?? new Instruction[0];
        }

        public static IEnumerable<Instruction> HandlerStarts(ExceptionHandler clause)
        {
            return new[] { clause.HandlerStart, clause.FilterStart }.Where(start => start != null);
        }

        private static Block Connect(Block from, Block to)
        {
            var edge = new Edge { From = from, To = to };
            from.Outgoing.Add(edge);
            to.Incoming.Add(edge);
            to.IsLoopHead |= to.Offset <= from.Offset;
            return to;
        }

        private static IEnumerable<Instruction> Successors(Instruction last)
        {
            IEnumerable<Instruction> targets = Targets(last);
            return (FallsThrough(last) && last.Next != null ? new[] { last.Next }.Concat(targets) : targets).Distinct();
        }

        private static bool FallsThrough(Instruction instruction)
        {
            FlowControl flow = instruction.OpCode.FlowControl;
            return flow != FlowControl.Branch && flow != FlowControl.Return && flow != FlowControl.Throw &&
                   instruction.OpCode != OpCodes.Jmp;
        }

        private static HashSet<Instruction> FindStarts(MethodBody body)
        {
            var starts = new HashSet<Instruction> { body.Instructions[0] };
            foreach (Instruction instruction in body.Instructions)
            {
                if (FallsThrough(instruction) && instruction.OpCode.FlowControl != FlowControl.Cond_Branch)
                    continue;
                starts.UnionWith(Targets(instruction));
                starts.Add(instruction.Next);
            }
            foreach (ExceptionHandler clause in body.ExceptionHandlers)
            {
                starts.UnionWith(new[] {
                    clause.TryStart, clause.TryEnd, clause.HandlerStart, clause.HandlerEnd, clause.FilterStart
                });
            }
            return starts;
        }

        private static Dictionary<Instruction, Block> Split(MethodBody body)
        {
            HashSet<Instruction> starts = FindStarts(body);
            var blockAt = new Dictionary<Instruction, Block>();
            Block current = null;
            foreach (Instruction instruction in body.Instructions)
            {
                if (starts.Contains(instruction))
                    blockAt[instruction] = current = new Block { Offset = instruction.Offset };
                current.Instructions.Add(instruction);
            }
            return blockAt;
        }
    }
}
