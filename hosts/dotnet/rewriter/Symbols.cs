using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>Readies symbols of any format for the copy's portable PDB.</summary>
    internal static class Symbols
    {
        /// <summary>Leaves the method only what every format can hold: one line for an instruction.</summary>
        public static void KeepOnlyLines(MethodDefinition method)
        {
            MethodDebugInformation symbols = method.DebugInformation;
            var points = new Dictionary<int, SequencePoint>();
            foreach (SequencePoint point in symbols.SequencePoints.Where(point => !point.IsHidden))
                points[point.Offset] = point;
            symbols.SequencePoints.Clear();
            symbols.Scope = null;
            symbols.StateMachineKickOffMethod = null;
            symbols.CustomDebugInformations.Clear();
            method.CustomDebugInformations.Clear();
            foreach (Instruction instruction in method.Body.Instructions.Where(each => points.ContainsKey(each.Offset)))
                symbols.SequencePoints.Add(StartOf(points[instruction.Offset], instruction));
        }

        private static SequencePoint StartOf(SequencePoint point, Instruction instruction)
        {
            int column = Math.Max(point.StartColumn, 0);
            return new SequencePoint(instruction, new Document(point.Document.Url))
            {
                StartLine = point.StartLine,
                EndLine = point.StartLine,
                StartColumn = column,
                EndColumn = column + 1
            };
        }
    }
}
