using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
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
        private static readonly HashSet<Code> Harmless = new HashSet<Code>(
            Enum.GetValues(typeof(Code)).Cast<Code>().Where(code => IsHarmless(code.ToString())));

        private readonly Dictionary<Block, int> blockProbes = new Dictionary<Block, int>();
        private readonly Dictionary<Edge, int> edgeProbes = new Dictionary<Edge, int>();
        private readonly Dictionary<Instruction, int> lineProbes = new Dictionary<Instruction, int>();
        private readonly FlowGraph graph;
        private readonly bool hasFixedThis;
        private readonly Func<int> nextProbe;

        public ProbePlan(MethodDefinition method, FlowGraph graph, Func<int> nextProbe)
        {
            this.graph = graph;
            this.nextProbe = nextProbe;
            hasFixedThis = method.HasThis && !method.Body.Instructions.Any(
                instruction => instruction.Operand == method.Body.ThisParameter);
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
            foreach (Block block in graph.Blocks.Where(each => !FollowsFromEntries(each) && !FollowsFromExits(each)))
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
                    mayHaveLeft |= CanThrow(instruction, block);
                }
            }
        }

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
                foreach (Edge edge in FollowsFromEntries(next) ? next.Incoming : next.Outgoing)
                {
                    if (HasProbe(edge, out probe))
                        probes.Add(probe);
                    else
                        pending.Push(edge.To);
                }
            }
            return probes;
        }

        private static bool IsHarmless(string code)
        {
            string[] families = {
                "Nop", "Ldarg", "Ldarga", "Starg", "Ldloc", "Ldloca", "Stloc", "Ldc", "Ldnull", "Dup", "Pop", "Add",
                "Sub", "Mul", "And", "Or", "Xor", "Shl", "Shr", "Neg", "Not", "Conv", "Ceq", "Cgt", "Clt", "Br",
                "Brtrue", "Brfalse", "Beq", "Bne", "Bge", "Bgt", "Ble", "Blt", "Switch"
            };
            return families.Contains(code.Split('_')[0]) && !code.Contains("Ovf");
        }

        // Nothing may come between a prefix and its instruction, or between a tail call and its return.
        private static bool IsBoundToPrevious(Instruction instruction)
        {
            return instruction.Previous.OpCode.OpCodeType == OpCodeType.Prefix ||
                   instruction.Previous.Previous?.OpCode == OpCodes.Tail;
        }

        private bool FollowsFromEntries(Block block)
        {
            return !block.StartsHandler && block.Incoming.All(edgeProbes.ContainsKey);
        }

        private bool FollowsFromExits(Block block)
        {
            return block.Outgoing.Count > 0 && !CanThrow(block) &&
                   block.Outgoing.All(edge => edge.IsOnlyWayIn || edgeProbes.ContainsKey(edge));
        }

        private bool CanThrow(Block block) => block.Instructions.Any(instruction => CanThrow(instruction, block));

        private bool CanThrow(Instruction instruction, Block block)
        {
            Code code = instruction.OpCode.Code;
            bool readsOwnField = (code == Code.Ldfld || code == Code.Ldflda) && hasFixedThis &&
                                 instruction != block.First && instruction.Previous.OpCode.Code == Code.Ldarg_0;
            return !readsOwnField && !Harmless.Contains(code);
        }
    }
}
