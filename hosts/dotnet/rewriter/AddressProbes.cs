using System;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// For Mono: <c>Interlocked.Increment(ref *(long*)ADDRESS)</c>, with room for a plain increment or a flag.
    /// The address is a marker and the probe's number until the host, at each launch, puts that of
    /// the probe's place in its table there.
    /// </summary>
    internal sealed class AddressProbes : Probes
    {
        private const int SpareBytes = 9;

        private readonly MethodReference increment;
        private readonly int marker = 0x5B10C4B1;

        public AddressProbes(ModuleDefinition module, byte[] original, bool onlyCovers) : base(module)
        {
            HostSeesExceptions = !onlyCovers;
            increment = Emit.StaticMethod(Emit.CoreType(module, "mscorlib", "System.Threading", "Interlocked"),
                                          "Increment", module.TypeSystem.Int64,
                                          new ByReferenceType(module.TypeSystem.Int64));
            while (Contains(original, marker))
                marker += 0x01010101;
        }

        /// <summary>A flag cannot tell whether its block ran more often than an exception left it.</summary>
        public override bool HostSeesExceptions { get; }

        public override bool EntryInitializesType => true;

        public override bool TakesLabels => true;

        public override MethodReference AddLabelSender(TypeDefinition owner)
        {
            var launcher = new ModuleReference("__Internal");
            Module.ModuleReferences.Add(launcher);
            MethodDefinition send = Emit.AddMethod(owner, "Send", Module.TypeSystem.Void, new Instruction[0], Module.TypeSystem.String);
            send.PInvokeInfo = new PInvokeInfo(PInvokeAttributes.CallConvCdecl | PInvokeAttributes.CharSetAnsi,
                                               "blockpipe_mono_set_label", launcher);
            send.IsPreserveSig = true;
            return send;
        }

        public override Instruction[] Increment(int probe)
        {
            return new[] {
                Instruction.Create(OpCodes.Ldc_I8, (long)marker << 32 | (uint)probe),
                Instruction.Create(OpCodes.Conv_U),
                Instruction.Create(OpCodes.Call, increment),
                Instruction.Create(OpCodes.Pop)
            }.Concat(Enumerable.Range(0, SpareBytes).Select(_ => Instruction.Create(OpCodes.Nop))).ToArray();
        }

        // Mono inlines no method with a probe, however it is marked. So it reports each instantiation, and
        // the place of each throw.
        public override bool MarksForInlining(MethodDefinition method, Hazards hazards) => false;

        public override int[] Locate(byte[] copy)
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
