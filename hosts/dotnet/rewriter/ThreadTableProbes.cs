using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// For CoreCLR: each thread has a table of its own, so plain increments are exact and share no
    /// cache line. A method fetches the table once. The host makes the tables, in a function whose
    /// address is a property of the runtime.
    /// </summary>
    internal sealed class ThreadTableProbes : Probes
    {
        private const string HostProperty = "Blockpipe.TableOfThread";

        private readonly long assemblyHash;
        private readonly FieldDefinition table;
        private readonly MethodDefinition attach;
        private VariableDefinition local;

        public ThreadTableProbes(ModuleDefinition module, ulong assemblyHash) : base(module)
        {
            this.assemblyHash = unchecked((long)assemblyHash);
            TypeDefinition owner = Emit.AddClass(module, "Counters", TypeAttributes.NotPublic);
            table = Emit.AddField(owner, "Table", module.TypeSystem.IntPtr);
            table.CustomAttributes.Add(new CustomAttribute(
                new MethodReference(".ctor", module.TypeSystem.Void, SystemType("ThreadStaticAttribute")) { HasThis = true }));
            attach = Emit.AddMethod(owner, "Attach", module.TypeSystem.IntPtr, new Instruction[0]);
        }

        public override Instruction[] Prepare(MethodBody body)
        {
            local = Emit.AddLocal(body, Module.TypeSystem.IntPtr);
            Instruction keep = Instruction.Create(OpCodes.Stloc, local);
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, table), Instruction.Create(OpCodes.Dup),
                Instruction.Create(OpCodes.Brtrue_S, keep), Instruction.Create(OpCodes.Pop),
                Instruction.Create(OpCodes.Call, attach), keep
            };
        }

        public override Instruction[] Increment(int probe)
        {
            return new[] { Instruction.Create(OpCodes.Ldloc, local), Emit.Number(probe * sizeof(long)) }.Concat(
                Emit.Plain(OpCodes.Add, OpCodes.Dup, OpCodes.Ldind_I8, OpCodes.Ldc_I4_1, OpCodes.Conv_I8, OpCodes.Add,
                           OpCodes.Stind_I8)).ToArray();
        }

        // A program may start a child from its own Assembly.Location. There the counts go nowhere.
        public override void Finish()
        {
            TypeSystem types = Module.TypeSystem;
            MethodReference getData = Emit.StaticMethod(SystemType("AppContext"), "GetData", types.Object, types.String);
            MethodReference toNumber = Emit.StaticMethod(SystemType("Convert"), "ToInt64", types.Int64, types.String, types.Int32);
            MethodReference allocate = Emit.StaticMethod(
                Emit.CoreType(Module, Emit.CoreLibrary, "System.Runtime.InteropServices", "Marshal"), "AllocHGlobal",
                types.IntPtr, types.Int32);
            var hostCall = new CallSite(types.IntPtr) { CallingConvention = MethodCallingConvention.C };
            hostCall.Parameters.Add(new ParameterDefinition(types.Int64));
            Instruction withoutHost = Emit.Number(Count * sizeof(long));
            Instruction keep = Instruction.Create(OpCodes.Dup);
            Instruction[] code = {
                Instruction.Create(OpCodes.Ldstr, HostProperty), Instruction.Create(OpCodes.Call, getData),
                Instruction.Create(OpCodes.Brfalse, withoutHost), Instruction.Create(OpCodes.Ldc_I8, assemblyHash),
                Instruction.Create(OpCodes.Ldstr, HostProperty), Instruction.Create(OpCodes.Call, getData),
                Instruction.Create(OpCodes.Castclass, types.String), Emit.Number(16),
                Instruction.Create(OpCodes.Call, toNumber), Instruction.Create(OpCodes.Conv_I),
                Instruction.Create(OpCodes.Calli, hostCall), Instruction.Create(OpCodes.Dup),
                Instruction.Create(OpCodes.Brtrue, keep), Instruction.Create(OpCodes.Pop),
                withoutHost, Instruction.Create(OpCodes.Call, allocate),
                keep, Instruction.Create(OpCodes.Stsfld, table), Instruction.Create(OpCodes.Ret)
            };
            foreach (Instruction instruction in code)
                attach.Body.Instructions.Add(instruction);
        }

        private TypeReference SystemType(string name) => Emit.CoreType(Module, Emit.CoreLibrary, "System", name);
    }
}
