using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// For coverage on CoreCLR: <c>if (Table[probe] == 0) Table[probe] = 1</c>, on one table of bytes
    /// for all threads. A probe that has fired only reads, until the host clears its byte.
    /// </summary>
    internal sealed class FlagProbes : CoreClrProbes
    {
        private readonly MethodDefinition fire;

        public FlagProbes(Original original) : base(original)
        {
            fire = AddHelper("Fire", Types.Void, SetOnce(() => Instruction.Create(OpCodes.Ldarg_0)), Types.Int32);
        }

        // Coverage has no samples that would name the twin.
        public override bool IsInlined(MethodDefinition method, Hazards hazards)
        {
            return base.IsInlined(method, hazards) ||
                   (IsOptimized && method.Body.CodeSize < InlinedBelowBytes && MayLoseFrame(method, hazards));
        }

        public override Instruction[] Increment(int probe)
        {
            return IsOptimized ? new[] { Emit.Number(probe), Instruction.Create(OpCodes.Call, fire) } : SetOnce(() => Emit.Number(probe));
        }

        public override void Finish() => AddInitializer(Count, new Instruction[0]);

        private Instruction[] SetOnce(System.Func<Instruction> loadProbe)
        {
            Instruction done = Instruction.Create(OpCodes.Nop);
            return Address(loadProbe()).Concat(new[] { Instruction.Create(OpCodes.Ldind_U1), Instruction.Create(OpCodes.Brtrue_S, done) })
                .Concat(Address(loadProbe())).Concat(Emit.Plain(OpCodes.Ldc_I4_1, OpCodes.Stind_I1)).Concat(new[] { done }).ToArray();
        }

        private Instruction[] Address(Instruction loadProbe)
        {
            return new[] { Instruction.Create(OpCodes.Ldsfld, Table), loadProbe, Instruction.Create(OpCodes.Add) };
        }
    }
}
