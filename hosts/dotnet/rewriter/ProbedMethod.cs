using System.Collections.Generic;
using System.IO;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    internal enum Counts { None, Calls, Blocks }

    /// <summary>A method with probes, and what it looked like without them.</summary>
    internal sealed class ProbedMethod
    {
        private enum BlockKind { Other, Entry, LoopHead }

        private enum EdgeKind { Flow, SameRun, Error, Arm, ArmProbed, ArmRest, Waypoint }

        private sealed class MappedEdge
        {
            public int From;
            public int To;
            public EdgeKind Kind;

            /// <summary>Null unless it has a counter.</summary>
            public List<Probe> Sum;
        }

        private readonly MethodDefinition method;
        private readonly int originalToken;
        private readonly int ownerToken;
        private readonly int codeSize;
        private readonly ulong codeHash;
        private readonly bool marksForInlining;
        private readonly Counts counts;
        private readonly Probes probes;
        private readonly SourceLines lines;
        private readonly FlowGraph graph;
        private readonly ProbePlan plan;
        private readonly Dictionary<Instruction, int> originalOffsets;
        private readonly List<MappedEdge> edges;
        private readonly Dictionary<Probe, Instruction[]> probeCode = new Dictionary<Probe, Instruction[]>();

        /// <summary>One for each counter.</summary>
        private readonly List<List<int>> sums = new List<List<int>>();

        /// <summary>`ownHazards` are found without the core library, so that which lines have counts depends on the code alone.</summary>
        public ProbedMethod(MethodDefinition method, Counts counts, Probes probes, Hazards hazards, Hazards ownHazards)
        {
            this.method = method;
            this.counts = counts;
            this.probes = probes;
            originalToken = method.MetadataToken.ToInt32();
            ownerToken = method.DeclaringType.MetadataToken.ToInt32();
            codeSize = method.Body.CodeSize;
            codeHash = Fingerprint.Of(method.Body);
            graph = new FlowGraph(method.Body);
            lines = new SourceLines(method, graph);
            originalOffsets = method.Body.Instructions.ToDictionary(each => each, each => each.Offset);
            IsInlined = counts != Counts.None && Twins.CanStandFor(method, hazards) && probes.IsInlined(method, hazards);
            marksForInlining = probes.MarksForInlining(method, hazards);
            plan = new ProbePlan(graph, hazards, block => counts == Counts.Blocks && lines.IsWrittenBranch(block));
            if (counts == Counts.Calls)
                plan.CountCallsAlone();
            if (counts == Counts.Blocks && !probes.HostSeesExceptions)
                plan.CountLines(instruction => lines.StartsAt(instruction.Offset), ownHazards);
            if (counts != Counts.None)
                sums.Add(probes.Use(plan.Sum(graph.Entry)));
            edges = counts == Counts.Blocks && lines.Count > 0 ? FindEdges().OrderBy(edge => edge.From).ToList()
                                                               : new List<MappedEdge>();
            if (counts == Counts.Blocks)
                sums.AddRange(graph.Blocks.Select(plan.Sum).Select(probes.Use));
            sums.AddRange(edges.Where(edge => edge.Sum != null).Select(edge => probes.Use(edge.Sum)));
        }

        public MethodDefinition Definition => method;
        public List<Block> Blocks => graph.Blocks;
        public ProbePlan Plan => plan;
        public bool IsInlined { get; }

        /// <summary>The probes that fire once for each call and once for each return, if callers may take them over.</summary>
        public Probe EntryProbe { get; private set; }

        public Probe ReturnProbe { get; private set; }

        public bool CanBeCountedByCallers => EntryProbe != null || ReturnProbe != null;

        /// <summary>How many functions the map has for it: one for each of its source files.</summary>
        public int FunctionCount => System.Math.Max(lines.Files.Count, 1);

        /// <summary>Once its own calls have asked the plan for their counts.</summary>
        public void OfferProbesToCallers()
        {
            if (!IsInlined)
                return;
            EntryProbe = OnlyProbeOf(plan.Sum(graph.Entry));
            Probe returns = OnlyProbeOf(plan.SumOfReturns());
            ReturnProbe = returns == EntryProbe ? null : returns;
        }

        /// <summary>After it is woven.</summary>
        public List<Instruction> CodeLeftToCallers()
        {
            return probeCode.Where(each => each.Key == EntryProbe || each.Key == ReturnProbe).SelectMany(each => each.Value).ToList();
        }

        /// <summary>`labels` and `stack` may be null. `number` is that of the method's first function in the map.</summary>
        public void Weave(Labels labels, ShadowStack stack, int number)
        {
            Symbols.KeepOnlyLines(method);
            var weaver = new Weaver(method.Body);
            labels?.Add(method, weaver);
            weaver.AtEntry(probes.Prepare(method.Body));
            plan.Weave(weaver, probe => probeCode[probe] = probes.Increment(probe.Number));
            stack?.Add(method.Body, graph, weaver, number);
            weaver.Finish();
            method.AggressiveInlining |= marksForInlining;
        }

        /// <summary>With `isWritten`, the copy's token and offsets go in too, which writing it settles.</summary>
        public void Describe(MapWriter map, Dictionary<string, int> namesakes, bool isWritten)
        {
            for (int part = 0; part < FunctionCount; part++)
            {
                string file = lines.Files.ElementAtOrDefault(part) ?? "";
                map.Number(isWritten ? method.MetadataToken.ToInt32() : 0);
                map.Number(part == 0 ? originalToken : 0);
                map.Hash(codeHash);
                map.Number(codeSize + 1);
                DescribeNames(map, namesakes, part == 0 ? "" : " in " + Path.GetFileName(file.Replace('\\', '/')));
                map.Text(file);
                List<KeyValuePair<int, int>> ownLines = lines.In(file);
                map.List(ownLines.SelectMany(line => new[] { line.Key, line.Value }).ToList());
                if (part == 0)
                    DescribeCounts(map);
                else
                    DescribeCountsOfPart(map, ownLines);
                map.List(isWritten ? FindMoves() : new List<int>());
            }
        }

        private static Probe OnlyProbeOf(List<Probe> sum) => sum?.Count == 1 && sum[0].IsUsed ? sum[0] : null;

        private IEnumerable<MappedEdge> FindEdges()
        {
            foreach (Instruction waypoint in plan.Waypoints)
            {
                List<Probe> sum = plan.Sum(waypoint);
                yield return new MappedEdge { From = waypoint.Offset, To = waypoint.Offset, Kind = EdgeKind.Waypoint, Sum = sum };
            }
            foreach (Edge edge in graph.Blocks.SelectMany(block => block.Outgoing))
            {
                EdgeKind kind = !lines.IsWrittenBranch(edge.From) ? (lines.EndsAwait(edge.To) ? EdgeKind.SameRun : EdgeKind.Flow)
                              : edge.IsOnlyWayIn ? EdgeKind.Arm : EdgeKind.ArmProbed;
                List<Probe> sum = kind == EdgeKind.ArmProbed ? plan.Sum(edge) : null;
                yield return new MappedEdge { From = edge.From.Last.Offset, To = edge.To.Offset, Kind = kind, Sum = sum };
            }
            foreach (ExceptionHandler clause in method.Body.ExceptionHandlers.Where(
                         each => graph.Blocks.Any(block => block.First == each.TryStart)))
            {
                foreach (Instruction start in FlowGraph.HandlerStarts(clause))
                    yield return new MappedEdge { From = clause.TryStart.Offset, To = start.Offset, Kind = EdgeKind.Error };
            }
        }

        private void DescribeNames(MapWriter map, Dictionary<string, int> namesakes, string suffix)
        {
            string owner = Names.OfType(method.DeclaringType);
            string parameters = Names.OfParameters(method) + suffix;
            string fullName = owner + "." + method.Name + parameters;
            int position;
            namesakes.TryGetValue(fullName, out position);
            namesakes[fullName] = position + 1;
            map.Number(position);
            map.Number(ownerToken);
            map.Number(method.DeclaringType.BaseType?.FullName == "System.ValueType" ? 1 : 0);
            map.Text(owner);
            map.Text(method.Name);
            map.Text(Names.OfResult(method));
            map.Text(parameters);
        }

        private void DescribeCounts(MapWriter map)
        {
            map.List(graph.Blocks.SelectMany(block => new[] { block.Offset, (int)KindOf(block) }).ToList());
            map.List(edges.SelectMany(edge => new[] { edge.From, edge.To, (int)edge.Kind }).ToList());
            DescribeSums(map, sums);
        }

        // Its blocks are the counted stretches that have lines in its file, and its calls those of the first.
        private void DescribeCountsOfPart(MapWriter map, List<KeyValuePair<int, int>> ownLines)
        {
            var stretches = new SortedDictionary<int, List<int>>();
            if (counts == Counts.Blocks)
            {
                graph.Blocks.ForEach(block => stretches[block.Offset] = probes.Use(plan.Sum(block)));
                plan.Waypoints.ForEach(waypoint => stretches[originalOffsets[waypoint]] = probes.Use(plan.Sum(waypoint)));
            }
            List<int> starts = stretches.Keys.Concat(new[] { codeSize }).ToList();
            for (int i = 0; i + 1 < starts.Count; i++)
            {
                if (ownLines.LastOrDefault(line => line.Key <= starts[i]).Value == 0 &&
                    !ownLines.Any(line => line.Value != 0 && line.Key > starts[i] && line.Key < starts[i + 1]))
                    stretches.Remove(starts[i]);
            }
            map.List(stretches.Keys.SelectMany(offset => new[] { offset, (int)BlockKind.Other }).ToList());
            map.List(new int[0]);
            DescribeSums(map, stretches.Values.Take(1).Concat(stretches.Values));
        }

        private static void DescribeSums(MapWriter map, IEnumerable<List<int>> sums)
        {
            map.List(sums.SelectMany(sum => new[] { sum.Count }.Concat(sum)).ToList());
        }

        private static BlockKind KindOf(Block block)
        {
            return block.Offset == 0 ? BlockKind.Entry : block.IsLoopHead ? BlockKind.LoopHead : BlockKind.Other;
        }

        // Pairs of an offset in the copy and in the original, wherever their distance changes.
        private List<int> FindMoves()
        {
            var moves = new List<int>();
            int distance = -1;
            foreach (Instruction instruction in method.Body.Instructions.Where(originalOffsets.ContainsKey))
            {
                if (instruction.Offset - originalOffsets[instruction] == distance)
                    continue;
                distance = instruction.Offset - originalOffsets[instruction];
                moves.AddRange(new[] { instruction.Offset, originalOffsets[instruction] });
            }
            return moves;
        }
    }
}
