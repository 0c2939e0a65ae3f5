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
            public List<int> Sum;
        }

        private readonly MethodDefinition method;
        private readonly int originalToken;
        private readonly int ownerToken;
        private readonly int codeSize;
        private readonly ulong codeHash;
        private readonly Counts counts;
        private readonly Accessors accessors;
        private readonly SourceLines lines;
        private readonly FlowGraph graph;
        private readonly ProbePlan plan;
        private readonly Dictionary<Instruction, int> originalOffsets;
        private readonly List<MappedEdge> edges;

        public ProbedMethod(MethodDefinition method, Counts counts, Probes probes, Hazards hazards, Accessors accessors)
        {
            this.method = method;
            this.counts = counts;
            this.accessors = accessors;
            originalToken = method.MetadataToken.ToInt32();
            ownerToken = method.DeclaringType.MetadataToken.ToInt32();
            codeSize = method.Body.CodeSize;
            codeHash = Fingerprint.Of(method.Body);
            graph = new FlowGraph(method.Body);
            lines = new SourceLines(method, graph);
            originalOffsets = method.Body.Instructions.ToDictionary(each => each, each => each.Offset);
            plan = new ProbePlan(graph, hazards, probes.Reserve);
            if (counts == Counts.Calls)
                plan.CountCalls();
            if (counts == Counts.Blocks)
                plan.CountBlocks(lines.IsWrittenBranch);
            if (counts == Counts.Blocks && !probes.HostSeesExceptions)
                plan.CountLines(instruction => lines.StartsAt(instruction.Offset));
            edges = counts == Counts.Blocks && lines.Count > 0 ? FindEdges().OrderBy(edge => edge.From).ToList()
                                                               : new List<MappedEdge>();
        }

        /// <summary>How many functions the map has for it: one for each of its source files.</summary>
        public int FunctionCount => System.Math.Max(lines.Files.Count, 1);

        /// <summary>`labels` and `stack` may be null. `number` is that of the method's first function in the map.</summary>
        public void Weave(Probes probes, Labels labels, ShadowStack stack, int number)
        {
            Symbols.KeepOnlyLines(method);
            var weaver = new Weaver(method.Body);
            labels?.Add(method, weaver);
            weaver.AtEntry(probes.Prepare(method.Body));
            int probe;
            if (plan.HasProbe(graph.Entry, out probe))
                weaver.AtEntry(probes.Increment(probe));
            foreach (Block block in graph.Blocks)
                WeaveBlock(block, probes, weaver);
            foreach (Instruction waypoint in plan.Waypoints)
                weaver.Before(waypoint, probes.Increment(plan.Sum(waypoint)[0]));
            stack?.Add(method.Body, graph, weaver, number);
            weaver.Finish();
            probes.KeepInlining(method, codeSize);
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

        private void WeaveBlock(Block block, Probes probes, Weaver weaver)
        {
            int probe;
            if (plan.HasProbe(block, out probe))
                weaver.Before(block.First, probes.Increment(probe));
            foreach (Instruction call in block.Instructions.Where(accessors.IsCall))
            {
                accessors.Replace(call, plan.CountReturns(block, call));
                if (plan.HasProbeAfter(call, out probe))
                    weaver.After(call, probes.Increment(probe));
            }
            foreach (Edge edge in block.Outgoing)
            {
                if (plan.HasProbe(edge, out probe))
                    weaver.Along(edge, probes.Increment(probe));
            }
        }

        private IEnumerable<MappedEdge> FindEdges()
        {
            foreach (Instruction waypoint in plan.Waypoints)
            {
                List<int> sum = plan.Sum(waypoint);
                yield return new MappedEdge { From = waypoint.Offset, To = waypoint.Offset, Kind = EdgeKind.Waypoint, Sum = sum };
            }
            foreach (Edge edge in graph.Blocks.SelectMany(block => block.Outgoing))
            {
                EdgeKind kind = !lines.IsWrittenBranch(edge.From) ? (lines.EndsAwait(edge.To) ? EdgeKind.SameRun : EdgeKind.Flow)
                              : edge.IsOnlyWayIn ? EdgeKind.Arm : EdgeKind.ArmProbed;
                List<int> sum = kind == EdgeKind.ArmProbed ? plan.Sum(edge) : null;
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
            var sums = new List<List<int>>();
            if (counts != Counts.None)
                sums.Add(plan.Sum(graph.Entry));
            if (counts == Counts.Blocks)
                sums.AddRange(graph.Blocks.Select(plan.Sum).Concat(edges.Select(edge => edge.Sum).Where(sum => sum != null)));
            DescribeSums(map, sums);
        }

        // Its blocks are the counted stretches that have lines in its file, and its calls those of the first.
        private void DescribeCountsOfPart(MapWriter map, List<KeyValuePair<int, int>> ownLines)
        {
            var stretches = new SortedDictionary<int, List<int>>();
            if (counts == Counts.Blocks)
            {
                graph.Blocks.ForEach(block => stretches[block.Offset] = plan.Sum(block));
                plan.Waypoints.ForEach(waypoint => stretches[originalOffsets[waypoint]] = plan.Sum(waypoint));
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

        // An accessor is one stretch of code, so all of its counts are those of its calls.
        private void DescribeSums(MapWriter map, IEnumerable<List<int>> sums)
        {
            map.List(sums.Select(sum => sum.Concat(accessors.CallersOf(method)).ToList()).SelectMany(sum => new[] { sum.Count }.Concat(sum)).ToList());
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
