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
            Instruction done = Instruction.Create(OpCodes.Ret);
            fire = Emit.AddMethod(Owner, "Fire", Types.Void, Address()
                .Concat(new[] { Instruction.Create(OpCodes.Ldind_U1), Instruction.Create(OpCodes.Brtrue_S, done) })
                .Concat(Address()).Concat(Emit.Plain(OpCodes.Ldc_I4_1, OpCodes.Stind_I1)).Concat(new[] { done }), Types.Int32);
            fire.ImplAttributes = MethodImplAttributes.AggressiveInlining;
        }

        public override Instruction[] Increment(int probe) => new[] { Emit.Number(probe), Instruction.Create(OpCodes.Call, fire) };

        public override void Finish() => FetchTableOnce();

        private Instruction[] Address()
        {
            return new[] { Instruction.Create(OpCodes.Ldsfld, Table) }.Concat(Emit.Plain(OpCodes.Ldarg_0, OpCodes.Add)).ToArray();
        }
    }
}
