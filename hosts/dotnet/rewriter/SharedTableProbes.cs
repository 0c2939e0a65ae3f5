using System.Linq;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>For approximate counts on CoreCLR: one table for all threads, which no method need fetch.</summary>
    internal sealed class SharedTableProbes : CoreClrProbes
    {
        public SharedTableProbes(Original original) : base(original)
        {
        }

        public override Instruction[] Increment(int probe)
        {
            return new[] { Instruction.Create(OpCodes.Ldsfld, Table), Emit.Number(probe * sizeof(long)) }
                .Concat(Emit.Plain(OpCodes.Add, OpCodes.Dup)).Concat(AddOne()).ToArray();
        }

        public override void Finish() => FetchTableOnce();
    }
}
