using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// For counts on CoreCLR: each thread has a table of its own, so plain increments are exact and
    /// share no cache line. A method fetches the table once.
    /// </summary>
    internal sealed class ThreadTableProbes : CoreClrProbes
    {
        private readonly MethodDefinition attach;
        private VariableDefinition local;

        public ThreadTableProbes(Original original) : base(original)
        {
            Table.CustomAttributes.Add(new CustomAttribute(
                Emit.InstanceMethod(SystemType("ThreadStaticAttribute"), ".ctor", Types.Void)));
            attach = Emit.AddMethod(Owner, "Attach", Types.IntPtr, new Instruction[0]);
        }

        public override Instruction[] Prepare(MethodBody body)
        {
            local = Emit.AddLocal(body, Types.IntPtr);
            Instruction keep = Instruction.Create(OpCodes.Stloc, local);
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, Table), Instruction.Create(OpCodes.Dup),
                Instruction.Create(OpCodes.Brtrue_S, keep), Instruction.Create(OpCodes.Pop),
                Instruction.Create(OpCodes.Call, attach), keep
            };
        }

        // With a `dup` for the address, the JIT would make two instructions of this, and not one.
        public override Instruction[] Increment(int probe) => Address(probe).Concat(Address(probe)).Concat(AddOne()).ToArray();

        public override void Finish()
        {
            foreach (Instruction instruction in FetchTable().Concat(new[] {
                         Instruction.Create(OpCodes.Ldsfld, Table), Instruction.Create(OpCodes.Ret) }))
                attach.Body.Instructions.Add(instruction);
        }

        private Instruction[] Address(int probe)
        {
            return new[] { Emit.LoadLocal(local), Emit.Number(probe * sizeof(long)), Instruction.Create(OpCodes.Add) };
        }
    }
}
