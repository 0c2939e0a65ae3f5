using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Decides where a method's probes go, and gives each of its counts as a sum of probes. A block
    /// that cannot throw needs no probe, since it is left as often as it is entered. Differences
    /// would save more, but they could fall between two snapshots, and a counter must only rise.
    /// </summary>
    internal sealed class ProbePlan
    {
        private readonly Dictionary<Block, int> blockProbes = new Dictionary<Block, int>();
        private readonly Dictionary<Edge, int> edgeProbes = new Dictionary<Edge, int>();
        private readonly Dictionary<Instruction, int> lineProbes = new Dictionary<Instruction, int>();
        private readonly Dictionary<Instruction, int> returnProbes = new Dictionary<Instruction, int>();
        private readonly FlowGraph graph;
        private readonly Hazards hazards;
        private readonly Func<int> nextProbe;

        public ProbePlan(FlowGraph graph, Hazards hazards, Func<int> nextProbe)
        {
            this.graph = graph;
            this.nextProbe = nextProbe;
            this.hazards = hazards;
        }

        /// <summary>The instructions inside blocks that have counts of their own.</summary>
        public List<Instruction> Waypoints { get; } = new List<Instruction>();

        public void CountCalls()
        {
            edgeProbes[graph.Entry] = nextProbe();
        }

        /// <summary>Counts calls and blocks, and the arms of the branches that `hasArms` picks.</summary>
        public void CountBlocks(Func<Block, bool> hasArms)
        {
            if (!graph.Entry.IsOnlyWayIn)
                CountCalls();
            foreach (Block block in graph.Blocks.Where(each => each.Outgoing.Count > 1))
            {
                if (!hasArms(block) && (block.Outgoing.Count > 2 || CanThrow(block)))
                    continue;
                foreach (Edge arm in block.Outgoing.Where(edge => !edge.IsOnlyWayIn))
                    edgeProbes[arm] = nextProbe();
            }
            foreach (Block block in graph.Blocks.Where(each => each.Incoming.Count > 1 && NeedsProbe(each) && !each.StartsHandler))
                CountLastWayIn(block);
            foreach (Block block in graph.Blocks.Where(NeedsProbe))
                blockProbes[block] = nextProbe();
        }

        /// <summary>Counts the lines that an exception could keep from running once their block has begun.</summary>
        public void CountLines(Func<Instruction, bool> startsLine)
        {
            foreach (Block block in graph.Blocks)
            {
                bool mayHaveLeft = false;
                foreach (Instruction instruction in block.Instructions)
                {
                    if (mayHaveLeft && startsLine(instruction) && !IsBoundToPrevious(instruction))
                    {
                        Waypoints.Add(instruction);
                        lineProbes[instruction] = nextProbe();
                        mayHaveLeft = false;
                    }
                    mayHaveLeft |= hazards.Contains(instruction);
                }
            }
        }

        /// <summary>
        /// Gives the probes that add up to how often a call returns. Ask after the blocks and lines are
        /// counted, and in the order of the code.
        /// </summary>
        public List<int> CountReturns(Block block, Instruction call)
        {
            int position = block.Instructions.IndexOf(call);
            List<int> sum = SumFromEarlier(block, position) ?? SumFromLater(block, position);
            return sum ?? new List<int> { (returnProbes[call] = nextProbe()) };
        }

        public bool HasProbeAfter(Instruction call, out int probe) => returnProbes.TryGetValue(call, out probe);
        public bool HasProbe(Block block, out int probe) => blockProbes.TryGetValue(block, out probe);
        public bool HasProbe(Edge edge, out int probe) => edgeProbes.TryGetValue(edge, out probe);

        public List<int> Sum(Instruction waypoint) => new List<int> { lineProbes[waypoint] };

        public List<int> Sum(Edge edge)
        {
            int probe;
            return HasProbe(edge, out probe) ? new List<int> { probe } : Sum(edge.To);
        }

        public List<int> Sum(Block block)
        {
            var probes = new List<int>();
            var pending = new Stack<Block>(new[] { block });
            while (pending.Count > 0)
            {
                Block next = pending.Pop();
                int probe;
                if (HasProbe(next, out probe))
                {
                    probes.Add(probe);
                    continue;
                }
                bool fromEntries = FollowsFromEntries(next);
                foreach (Edge edge in fromEntries ? next.Incoming : next.Outgoing)
                {
                    if (HasProbe(edge, out probe))
                        probes.Add(probe);
                    else
                        pending.Push(fromEntries ? edge.From : edge.To);
                }
            }
            return probes;
        }

        // Nothing may come between a prefix and its instruction, or between a tail call and its return.
        private static bool IsBoundToPrevious(Instruction instruction)
        {
            return instruction.Previous.OpCode.OpCodeType == OpCodeType.Prefix ||
                   instruction.Previous.Previous?.OpCode == OpCodes.Tail;
        }

        // These two give the count after an instruction, or null if a hazard lies before the nearest known one.
        private List<int> SumFromEarlier(Block block, int position)
        {
            foreach (Instruction instruction in block.Instructions.Take(position + 1).Reverse())
            {
                if (returnProbes.ContainsKey(instruction))
                    return new List<int> { returnProbes[instruction] };
                if (hazards.Contains(instruction))
                    return null;
                if (lineProbes.ContainsKey(instruction))
                    return Sum(instruction);
            }
            return Sum(block);
        }

        private List<int> SumFromLater(Block block, int position)
        {
            foreach (Instruction instruction in block.Instructions.Skip(position + 1))
            {
                if (lineProbes.ContainsKey(instruction))
                    return Sum(instruction);
                if (hazards.Contains(instruction))
                    return null;
            }
            return HasCountedExits(block) ? block.Outgoing.SelectMany(Sum).ToList() : null;
        }

        // Where the other ways into a block are counted, a probe on this one fires less often than one in the block.
        private void CountLastWayIn(Block block)
        {
            List<Edge> uncounted = block.Incoming.Where(edge => !IsCounted(edge)).ToList();
            Code code = uncounted[0].From.Last.OpCode.Code;
            if (uncounted.Count == 1 && code != Code.Leave && code != Code.Leave_S)
                edgeProbes[uncounted[0]] = nextProbe();
        }

        private bool NeedsProbe(Block block) => !FollowsFromEntries(block) && !FollowsFromExits(block);

        // An edge is as frequent as the block that can take no other. The last test keeps a loop from defining itself.
        private bool IsCounted(Edge edge)
        {
            return edgeProbes.ContainsKey(edge) ||
                   (!edge.IsOnlyWayIn && edge.From.Outgoing.Count == 1 && !CanThrow(edge.From) &&
                    (edge.From.Offset < edge.To.Offset || edge.From.Incoming.Count == 1));
        }

        private bool FollowsFromEntries(Block block) => !block.StartsHandler && block.Incoming.All(IsCounted);

        private bool FollowsFromExits(Block block) => !CanThrow(block) && HasCountedExits(block);

        private bool HasCountedExits(Block block)
        {
            return block.Outgoing.Count > 0 && block.Outgoing.All(edge => edge.IsOnlyWayIn || edgeProbes.ContainsKey(edge));
        }

        private bool CanThrow(Block block) => block.Instructions.Any(hazards.Contains);
    }
}
