using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Decides where a method's probes may go, and gives each of its counts as a sum of probes. A block
    /// that cannot throw needs no probe, since it is left as often as it is entered. Differences
    /// would save more, but they could fall between two snapshots, and a counter must only rise.
    /// </summary>
    internal sealed class ProbePlan
    {
        private readonly Dictionary<Block, Probe> blockProbes = new Dictionary<Block, Probe>();
        private readonly Dictionary<Edge, Probe> edgeProbes = new Dictionary<Edge, Probe>();
        private readonly Dictionary<Instruction, Probe> lineProbes = new Dictionary<Instruction, Probe>();
        private readonly Dictionary<Instruction, Probe> laterProbes = new Dictionary<Instruction, Probe>();
        private readonly FlowGraph graph;
        private readonly Hazards hazards;

        // Only the edges that can be taken: none leads on from a call that always throws.
        private readonly ILookup<Block, Edge> waysIn;
        private readonly ILookup<Block, Edge> waysOut;

        /// <summary>Counts calls and blocks, and the arms of the branches that `hasArms` picks.</summary>
        public ProbePlan(FlowGraph graph, Hazards hazards, Func<Block, bool> hasArms)
        {
            this.graph = graph;
            this.hazards = hazards;
            List<Edge> edges = graph.EdgesReached(block => !AlwaysThrows(block));
            waysIn = edges.ToLookup(edge => edge.To);
            waysOut = edges.ToLookup(edge => edge.From);
            if (!IsOnlyWayIn(graph.Entry))
                edgeProbes[graph.Entry] = new Probe();
            foreach (Block block in graph.Blocks.Where(each => waysOut[each].Count() > 1))
            {
                if (!hasArms(block) && (block.Outgoing.Count > 2 || CanThrow(block)))
                    continue;
                foreach (Edge arm in block.Outgoing.Where(edge => !IsOnlyWayIn(edge)))
                    edgeProbes[arm] = new Probe();
            }
            foreach (Block block in graph.Blocks.Where(each => waysIn[each].Count() > 1 && NeedsProbe(each) && !each.StartsHandler))
                CountLastWayIn(block);
            foreach (Block block in graph.Blocks.Where(NeedsProbe))
                blockProbes[block] = new Probe();
        }

        /// <summary>The instructions inside blocks that have counts of their own.</summary>
        public List<Instruction> Waypoints { get; } = new List<Instruction>();

        /// <summary>Where only calls are counted: the probes that would add up to them without one at the entry.</summary>
        public List<Probe> WaysFromEntry { get; private set; } = new List<Probe>();

        /// <summary>Where no blocks are counted, one probe at the entry is less code than one on each way from there.</summary>
        public void CountCallsAlone()
        {
            if (edgeProbes.ContainsKey(graph.Entry))
                return;
            WaysFromEntry = Sum(graph.Entry);
            edgeProbes[graph.Entry] = new Probe();
        }

        /// <summary>Takes that probe out and gives it, if one on those ways has come to be used after all.</summary>
        public Probe DropNeedlessEntryProbe()
        {
            if (!WaysFromEntry.Any(probe => probe.IsUsed))
                return null;
            Probe entry = edgeProbes[graph.Entry];
            edgeProbes.Remove(graph.Entry);
            return entry;
        }

        /// <summary>Counts the lines that an exception could keep from running once their block has begun.</summary>
        public void CountLines(Func<Instruction, bool> startsLine, Hazards exits)
        {
            foreach (Block block in graph.Blocks)
            {
                bool mayHaveLeft = false;
                foreach (Instruction instruction in block.Instructions)
                {
                    if (mayHaveLeft && startsLine(instruction) && !IsBoundToPrevious(instruction))
                    {
                        Waypoints.Add(instruction);
                        lineProbes[instruction] = new Probe();
                        mayHaveLeft = false;
                    }
                    mayHaveLeft |= exits.Contains(instruction);
                }
            }
        }

        /// <summary>
        /// How often the instruction at that position goes on to the next, where -1 is the block's start.
        /// Ask after the lines are counted, and in the order of the code.
        /// </summary>
        public List<Probe> SumAfter(Block block, int position)
        {
            List<Probe> sum = SumFromEarlier(block, position) ?? SumFromLater(block, position);
            return sum ?? new List<Probe> { (laterProbes[block.Instructions[position]] = new Probe()) };
        }

        /// <summary>How often the method returns, or null if no probes tell.</summary>
        public List<Probe> SumOfReturns()
        {
            List<List<Probe>> sums = graph.Blocks.Where(block => block.Last.OpCode == OpCodes.Ret && !AlwaysThrows(block))
                .Select(block => SumFromEarlier(block, block.Instructions.Count - 1)).ToList();
            return sums.Contains(null) ? null : sums.SelectMany(sum => sum).ToList();
        }

        /// <summary>Puts in the probes that a count has come to use.</summary>
        public void Weave(Weaver weaver, Func<Probe, Instruction[]> codeOf)
        {
            foreach (KeyValuePair<Edge, Probe> each in Used(edgeProbes))
                weaver.Along(each.Key, codeOf(each.Value));
            foreach (KeyValuePair<Block, Probe> each in Used(blockProbes))
                weaver.Before(each.Key.First, codeOf(each.Value));
            foreach (KeyValuePair<Instruction, Probe> each in Used(lineProbes))
                weaver.Before(each.Key, codeOf(each.Value));
            foreach (KeyValuePair<Instruction, Probe> each in Used(laterProbes))
                weaver.After(each.Key, codeOf(each.Value));
        }

        public List<Probe> Sum(Instruction waypoint) => new List<Probe> { lineProbes[waypoint] };

        public List<Probe> Sum(Edge edge)
        {
            return edgeProbes.ContainsKey(edge) ? new List<Probe> { edgeProbes[edge] }
                : waysOut.Contains(edge.From) ? Sum(edge.To) : new List<Probe>();
        }

        public List<Probe> Sum(Block block)
        {
            var probes = new List<Probe>();
            var pending = new Stack<Block>(new[] { block });
            while (pending.Count > 0)
            {
                Block next = pending.Pop();
                bool fromEntries = FollowsFromEntries(next);
                if (!fromEntries && blockProbes.ContainsKey(next))
                {
                    probes.Add(blockProbes[next]);
                    continue;
                }
                foreach (Edge edge in fromEntries ? waysIn[next] : waysOut[next])
                {
                    if (edgeProbes.ContainsKey(edge))
                        probes.Add(edgeProbes[edge]);
                    else
                        pending.Push(fromEntries ? edge.From : edge.To);
                }
            }
            return probes;
        }

        private static IEnumerable<KeyValuePair<T, Probe>> Used<T>(Dictionary<T, Probe> probes) => probes.Where(each => each.Value.IsUsed);

        // Nothing may come between a prefix and its instruction, or between a tail call and its return.
        private static bool IsBoundToPrevious(Instruction instruction)
        {
            return instruction.Previous.OpCode.OpCodeType == OpCodeType.Prefix ||
                   instruction.Previous.Previous?.OpCode == OpCodes.Tail;
        }

        // These two give the count after an instruction, or null if a hazard lies before the nearest known one.
        private List<Probe> SumFromEarlier(Block block, int position)
        {
            for (; position >= 0; position--)
            {
                Instruction instruction = block.Instructions[position];
                if (laterProbes.ContainsKey(instruction))
                    return new List<Probe> { laterProbes[instruction] };
                if (hazards.Contains(instruction))
                    return null;
                if (lineProbes.ContainsKey(instruction))
                    return Sum(instruction);
            }
            return Sum(block);
        }

        private List<Probe> SumFromLater(Block block, int position)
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
            List<Edge> uncounted = waysIn[block].Where(edge => !IsCounted(edge)).ToList();
            Code code = uncounted[0].From.Last.OpCode.Code;
            if (uncounted.Count == 1 && code != Code.Leave && code != Code.Leave_S)
                edgeProbes[uncounted[0]] = new Probe();
        }

        private bool NeedsProbe(Block block) => !FollowsFromEntries(block) && !FollowsFromExits(block);

        // An edge is as frequent as the block that can take no other. The last test keeps a loop from defining itself.
        private bool IsCounted(Edge edge)
        {
            return edgeProbes.ContainsKey(edge) ||
                   (!IsOnlyWayIn(edge) && edge.From.Outgoing.Count == 1 && !CanThrow(edge.From) &&
                    (edge.From.Offset < edge.To.Offset || waysIn[edge.From].Count() == 1));
        }

        private bool IsOnlyWayIn(Edge edge) => waysIn[edge.To].Count() == 1 && !edge.To.StartsHandler;

        private bool FollowsFromEntries(Block block) => !block.StartsHandler && waysIn[block].All(IsCounted);

        private bool FollowsFromExits(Block block) => !CanThrow(block) && HasCountedExits(block);

        private bool HasCountedExits(Block block)
        {
            return waysOut.Contains(block) && block.Outgoing.All(edge => IsOnlyWayIn(edge) || edgeProbes.ContainsKey(edge));
        }

        private bool CanThrow(Block block) => block.Instructions.Any(hazards.Contains);

        private bool AlwaysThrows(Block block) => block.Instructions.Any(hazards.AlwaysThrows);
    }
}
