using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>64-bit FNV-1a, as bp_hash() computes it.</summary>
    internal static class Fingerprint
    {
        private const ulong Start = 0xCBF29CE484222325;
        private const ulong Prime = 0x100000001B3;

        public static ulong Of(byte[] bytes)
        {
            ulong hash = Start;
            foreach (byte each in bytes)
                hash = unchecked((hash ^ each) * Prime);
            return hash;
        }

        /// <summary>Operands go in by name, so that a method keeps its hash when a new build renumbers tokens.</summary>
        public static ulong Of(MethodBody body)
        {
            IEnumerable<string> clauses = body.ExceptionHandlers.Select(clause => string.Join(
                " ", clause.HandlerType, clause.TryStart.Offset, clause.TryEnd?.Offset,
                clause.HandlerStart.Offset, clause.HandlerEnd?.Offset, clause.CatchType));
            ulong hash = Start;
            foreach (string text in body.Instructions.Select(Print).Concat(clauses))
            {
                foreach (char unit in text)
                    hash = unchecked((hash ^ unit) * Prime);
            }
            return hash;
        }

        // Mono and .NET print fractions differently.
        private static string Print(Instruction instruction)
        {
            if (instruction.Operand is double || instruction.Operand is float)
                return instruction.OpCode.Name + BitConverter.DoubleToInt64Bits(Convert.ToDouble(instruction.Operand));
            return instruction.ToString();
        }
    }
}
