using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>A method's lines, by the offsets of the original, and which of its branches are in the source.</summary>
    internal sealed class SourceLines
    {
        /// <summary>Null where code without a line starts.</summary>
        private readonly SortedDictionary<int, SequencePoint> points = new SortedDictionary<int, SequencePoint>();

        private readonly HashSet<int> statements = new HashSet<int>();
        private readonly HashSet<Block> writtenBranches = new HashSet<Block>();
        private readonly HashSet<Block> awaitEnds = new HashSet<Block>();
        private readonly int codeSize;
        private readonly bool isStateMachine;

        public SourceLines(MethodDefinition method, FlowGraph graph)
        {
            codeSize = method.Body.CodeSize;
            isStateMachine = method.Name == "MoveNext" && method.DeclaringType.Name.StartsWith("<") &&
                             method.Body.Instructions.Take(3).Any(each => each.OpCode == OpCodes.Stloc_0);
            foreach (SequencePoint point in method.DebugInformation.SequencePoints.Where(each => each.Offset < codeSize))
                points[point.Offset] = point.IsHidden ? null : point;
            List<SequencePoint> visible = points.Values.Where(point => point != null).ToList();
            statements.UnionWith(visible.Select(point => point.Offset));
            Count = visible.Select(point => point.StartLine).Distinct().Count();
            // A constructor starts with field initialisers, which may be in any part of its class.
            Files = Enumerable.Reverse(visible).Select(point => point.Document.Url).Distinct().ToList();
            if (Count > 0)
                FindWrittenBranches(method.Body, graph);
        }

        public int Count { get; }

        /// <summary>The method's own file first.</summary>
        public List<string> Files { get; }

        public bool StartsAt(int offset) => statements.Contains(offset);

        public bool IsWrittenBranch(Block block) => writtenBranches.Contains(block);

        /// <summary>Whether the block goes on with a statement that an `await` has interrupted.</summary>
        public bool EndsAwait(Block block) => awaitEnds.Contains(block);

        /// <summary>Where each stretch of code starts, and its line in that file or 0. The last is past the code.</summary>
        public List<KeyValuePair<int, int>> In(string file)
        {
            return points.Select(point => new KeyValuePair<int, int>(
                    point.Key, point.Value?.Document.Url == file ? point.Value.StartLine : 0))
                .Concat(new[] { new KeyValuePair<int, int>(codeSize, 0) }).ToList();
        }

        // The compiler hides the jump of a `switch`, and in a debug build that of every `if`. Such
        // a jump gets the line of the statement that alone leads to it, or whose `await` it follows.
        private void FindWrittenBranches(MethodBody body, FlowGraph graph)
        {
            var pointOf = new Dictionary<Instruction, SequencePoint>();
            SequencePoint current = null;
            foreach (Instruction instruction in body.Instructions)
                pointOf[instruction] = current = points.ContainsKey(instruction.Offset) ? points[instruction.Offset] : current;
            var testOf = new Dictionary<Block, SequencePoint>();
            foreach (Block block in graph.Blocks.Where(each => each.Outgoing.Count > 1 && !IsMachinery(each) && !TestsCache(each)))
            {
                SequencePoint test = block.Instructions.Select(each => pointOf[each]).LastOrDefault(point => point != null);
                List<SequencePoint> before = block.Incoming.Select(
                    edge => edge.From != null && testOf.ContainsKey(edge.From) ? testOf[edge.From] : null).Distinct().ToList();
                test = test ?? (before.Count == 1 ? before[0] : null);
                if (test == null && block.Instructions.Any(each => (each.Operand as MethodReference)?.Name == "GetResult"))
                {
                    test = points.LastOrDefault(point => point.Key < block.Offset && point.Value != null).Value;
                    awaitEnds.Add(block);
                }
                if (test == null)
                    continue;
                testOf[block] = test;
                writtenBranches.Add(block);
                if (pointOf[block.Last] == null)
                    Unhide(Enumerable.Reverse(block.Instructions).TakeWhile(each => pointOf[each] == null).ToList(), test);
            }
        }

        private void Unhide(List<Instruction> lastToFirst, SequencePoint test)
        {
            foreach (Instruction hidden in lastToFirst)
                points.Remove(hidden.Offset);
            points[lastToFirst.Last().Offset] = test;
            Instruction next = lastToFirst[0].Next;
            if (next != null && !points.ContainsKey(next.Offset))
                points[next.Offset] = null;
        }

        // The compiler makes a delegate once, and keeps it in a field whose name no source can have.
        private static bool TestsCache(Block block)
        {
            Instruction operand = block.Last.Previous;
            string field = operand?.OpCode == OpCodes.Dup ? (operand.Previous?.Operand as FieldReference)?.Name : null;
            return field != null && (field.StartsWith("<>9__") || (field.StartsWith("<") && char.IsDigit(field[1])));
        }

        // The tests by which an async method or an iterator finds where to go on, or whether to wait.
        // Its first local holds the state.
        private bool IsMachinery(Block block)
        {
            if (!isStateMachine)
                return false;
            Instruction operand = block.Last.Previous;
            while (operand?.Previous != null && (operand.OpCode.Name.StartsWith("ldc.i4") || operand.OpCode == OpCodes.Sub))
                operand = operand.Previous;
            string member = (operand?.Operand as MemberReference)?.Name;
            bool readsState = operand?.OpCode == OpCodes.Ldloc_0;
            return readsState || member == "get_IsCompleted" || member == "<>w__disposeMode";
        }
    }
}
