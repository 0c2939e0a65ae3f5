using System;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Makes probes of the form <c>Interlocked.Increment(ref *(long*)ADDRESS)</c>. The address is a
    /// marker and the probe's number until the host, at each launch, puts a counter's in its place.
    /// </summary>
    internal sealed class ProbeFactory
    {
        private readonly MethodReference increment;
        private readonly int marker;

        public ProbeFactory(ModuleDefinition module, byte[] original)
        {
            AssemblyNameReference core = module.AssemblyReferences.FirstOrDefault(name => name.Name == "mscorlib");
            if (core == null)
            {
                core = AssemblyNameReference.Parse(typeof(object).Assembly.FullName);
                module.AssemblyReferences.Add(core);
            }
            var interlocked = new TypeReference("System.Threading", "Interlocked", module, core);
            increment = new MethodReference("Increment", module.TypeSystem.Int64, interlocked);
            increment.Parameters.Add(new ParameterDefinition(new ByReferenceType(module.TypeSystem.Int64)));

            marker = 0x5B10C4B1;
            while (Contains(original, marker))
                marker += 0x01010101;
        }

        public int Count { get; private set; }

        public Instruction[] Create()
        {
            return new[] {
                Instruction.Create(OpCodes.Ldc_I8, (long)marker << 32 | (uint)Count++),
                Instruction.Create(OpCodes.Conv_U),
                Instruction.Create(OpCodes.Call, increment),
                Instruction.Create(OpCodes.Pop)
            };
        }

        /// <summary>Where each probe starts in the written copy.</summary>
        public int[] Locate(byte[] copy)
        {
            var positions = new int[Count];
            int found = 0;
            for (int at = 0; at + 10 < copy.Length; at++)
            {
                if (copy[at] != OpCodes.Ldc_I8.Op2 || copy[at + 9] != OpCodes.Conv_U.Op2 ||
                    BitConverter.ToInt32(copy, at + 5) != marker)
                    continue;
                positions[BitConverter.ToInt32(copy, at + 1)] = at;
                found++;
            }
            if (found != Count || positions.Contains(0))
                throw new NotSupportedException("its probes could not be told from its own code");
            return positions;
        }

        private static bool Contains(byte[] bytes, int value)
        {
            for (int at = 0; at + 4 <= bytes.Length; at++)
            {
                if (bytes[at] == (byte)value && BitConverter.ToInt32(bytes, at) == value)
                    return true;
            }
            return false;
        }
    }
}
