using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>A method with probes, and what it looked like without them.</summary>
    internal sealed class ProbedMethod
    {
        private enum BlockKind { Other, Entry, LoopHead }

        private const ulong HashStart = 0xCBF29CE484222325;
        private const ulong HashPrime = 0x100000001B3;

        private static readonly Dictionary<Code, OpCode> LongBranches = new[] {
            OpCodes.Br, OpCodes.Brfalse, OpCodes.Brtrue, OpCodes.Beq, OpCodes.Bge, OpCodes.Bgt, OpCodes.Ble,
            OpCodes.Blt, OpCodes.Bne_Un, OpCodes.Bge_Un, OpCodes.Bgt_Un, OpCodes.Ble_Un, OpCodes.Blt_Un,
            OpCodes.Leave
        }.ToDictionary(branch => (Code)Enum.Parse(typeof(Code), branch.Code + "_S"));

        private readonly MethodDefinition method;
        private readonly uint originalToken;
        private readonly int codeSize;
        private readonly ulong codeHash;
        private readonly List<SequencePoint> points;
        private readonly List<int> pointOffsets;
        private readonly List<int> blockOffsets;
        private readonly List<BlockKind> blockKinds;
        private readonly bool startsWithLoop;
        private readonly int firstProbe;

        public ProbedMethod(MethodDefinition method, ProbeFactory probes)
        {
            MethodBody body = method.Body;
            List<Instruction> starts = Blocks.FindStarts(body);
            HashSet<Instruction> loopHeads = Blocks.FindLoopHeads(body);
            this.method = method;
            originalToken = method.MetadataToken.ToUInt32();
            codeSize = body.CodeSize;
            codeHash = Hash(body);
            points = method.DebugInformation.SequencePoints.OrderBy(point => point.Offset).ToList();
            pointOffsets = points.Select(point => point.Offset).ToList();
            blockOffsets = starts.Select(start => start.Offset).ToList();
            blockKinds = starts.Select(start => start.Offset == 0 ? BlockKind.Entry
                                              : loopHeads.Contains(start) ? BlockKind.LoopHead
                                              : BlockKind.Other).ToList();
            startsWithLoop = loopHeads.Contains(starts[0]);
            firstProbe = probes.Count;
            Symbols.KeepOnlyLines(method);
            InsertProbes(body, starts, probes);
            // Mono reports an instantiation only when it compiles it by itself.
            if (method.HasGenericParameters || method.DeclaringType.HasGenericParameters)
                method.NoInlining = true;
        }

        /// <summary>Call it once the copy is written, which gives the method its new token.</summary>
        public void Describe(BinaryWriter map, IList<int> probePositions)
        {
            int probe = firstProbe;
            map.Write(method.MetadataToken.ToUInt32());
            map.Write(originalToken);
            map.Write(codeHash);
            map.Write(codeSize + 1);
            map.Write(probePositions[startsWithLoop ? probe++ : probe]);
            map.Write(blockOffsets.Count);
            for (int i = 0; i < blockOffsets.Count; i++)
            {
                map.Write(blockOffsets[i]);
                map.Write((int)blockKinds[i]);
            }
            for (int i = 0; i < blockOffsets.Count; i++)
                map.Write(probePositions[probe++]);
            DescribeLines(map);
        }

        // A method has one source file. Lines of another, such as a partial class's field
        // initialisers, count as none.
        private void DescribeLines(BinaryWriter map)
        {
            string source = points.LastOrDefault(point => !point.IsHidden)?.Document.Url ?? "";
            var lines = new SortedDictionary<int, int>();
            for (int i = 0; i < points.Count; i++)
            {
                if (pointOffsets[i] < codeSize)
                    lines[pointOffsets[i]] = points[i].IsHidden || points[i].Document.Url != source ? 0 : points[i].StartLine;
            }
            lines[codeSize] = 0;
            map.Write(lines.Count);
            foreach (KeyValuePair<int, int> line in lines)
            {
                map.Write(line.Key);
                map.Write(line.Value);
            }
            byte[] path = Encoding.UTF8.GetBytes(source);
            map.Write(path.Length / 4 + 1);
            map.Write(path);
            map.Write(new byte[4 - path.Length % 4]);
        }

        // Operands go in by name, so that a method keeps its hash when a new build renumbers tokens.
        private static ulong Hash(MethodBody body)
        {
            IEnumerable<string> clauses = body.ExceptionHandlers.Select(clause => string.Join(
                " ", clause.HandlerType, clause.TryStart.Offset, clause.TryEnd?.Offset,
                clause.HandlerStart.Offset, clause.HandlerEnd?.Offset, clause.CatchType));
            ulong hash = HashStart;
            foreach (string text in body.Instructions.Select(instruction => instruction.ToString()).Concat(clauses))
            {
                foreach (char unit in text)
                    hash = unchecked((hash ^ unit) * HashPrime);
            }
            return hash;
        }

        private void InsertProbes(MethodBody body, List<Instruction> starts, ProbeFactory probes)
        {
            // Where offset 0 is a loop head, its count is not the number of calls.
            var code = new List<Instruction>(startsWithLoop ? probes.Create() : new Instruction[0]);
            var entries = new Dictionary<Instruction, Instruction>();
            foreach (Instruction instruction in body.Instructions)
            {
                if (entries.Count < starts.Count && instruction == starts[entries.Count])
                {
                    Instruction[] probe = probes.Create();
                    entries[instruction] = probe[0];
                    code.AddRange(probe);
                }
                code.Add(instruction);
            }
            Redirect(body, target => target != null && entries.ContainsKey(target) ? entries[target] : target);
            body.Instructions.Clear();
            foreach (Instruction instruction in code)
                body.Instructions.Add(instruction);
        }

        private static void Redirect(MethodBody body, Func<Instruction, Instruction> entryOf)
        {
            foreach (Instruction instruction in body.Instructions)
            {
                if (instruction.OpCode.OperandType == OperandType.ShortInlineBrTarget)
                    instruction.OpCode = LongBranches[instruction.OpCode.Code];
                if (instruction.Operand is Instruction)
                    instruction.Operand = entryOf((Instruction)instruction.Operand);
                else if (instruction.Operand is Instruction[])
                    instruction.Operand = Blocks.Targets(instruction).Select(entryOf).ToArray();
            }
            foreach (ExceptionHandler clause in body.ExceptionHandlers)
            {
                clause.TryStart = entryOf(clause.TryStart);
                clause.TryEnd = entryOf(clause.TryEnd);
                clause.FilterStart = entryOf(clause.FilterStart);
                clause.HandlerStart = entryOf(clause.HandlerStart);
                clause.HandlerEnd = entryOf(clause.HandlerEnd);
            }
        }
    }
}
