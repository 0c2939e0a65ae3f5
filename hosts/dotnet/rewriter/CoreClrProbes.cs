using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// What the probes for CoreCLR share: they call the host's functions, whose addresses are
    /// properties of the runtime. A program may start a child from its own Assembly.Location, which
    /// has no host. There the counts go nowhere.
    /// </summary>
    internal abstract class CoreClrProbes : Probes
    {
        private const string TableProperty = "Blockpipe.TableOfThread";
        private const string LabelProperty = "Blockpipe.SetLabel";

        private readonly long assemblyHash;

        protected CoreClrProbes(Original original) : base(original.Module)
        {
            assemblyHash = unchecked((long)original.Hash);
            Owner = Emit.AddClass(Module, "Counters", TypeAttributes.BeforeFieldInit);
            Table = Emit.AddField(Owner, "Table", Types.IntPtr);
        }

        public override bool CanWaiveAccess => true;

        public override bool TakesLabels => true;

        protected TypeDefinition Owner { get; }
        protected FieldDefinition Table { get; }
        protected TypeSystem Types => Module.TypeSystem;

        public override MethodReference AddLabelSender(TypeDefinition owner)
        {
            Instruction done = Instruction.Create(OpCodes.Ret);
            IEnumerable<Instruction> code = UnlessHosted(LabelProperty, done).Concat(new[] {
                Instruction.Create(OpCodes.Ldarg_0), CallMarshal("StringToHGlobalAnsi", Types.IntPtr, Types.String),
                Instruction.Create(OpCodes.Dup)
            }).Concat(CallHost(LabelProperty, Types.Void, Types.IntPtr)).Concat(new[] {
                CallMarshal("FreeHGlobal", Types.Void, Types.IntPtr), done
            });
            return Emit.AddMethod(owner, "Send", Types.Void, code, Types.String);
        }

        /// <summary>Takes a counter's address twice.</summary>
        protected static Instruction[] AddOne()
        {
            return Emit.Plain(OpCodes.Ldind_I8, OpCodes.Ldc_I4_1, OpCodes.Conv_I8, OpCodes.Add, OpCodes.Stind_I8);
        }

        /// <summary>Sets the field Table for all threads, which makes it a constant in optimised code.</summary>
        protected void FetchTableOnce()
        {
            Table.IsInitOnly = true;
            MethodDefinition initializer = Emit.AddMethod(Owner, ".cctor", Types.Void, FetchTable().Concat(Emit.Plain(OpCodes.Ret)));
            initializer.IsSpecialName = initializer.IsRuntimeSpecialName = true;
        }

        /// <summary>Sets the field Table, once all probes are made.</summary>
        protected IEnumerable<Instruction> FetchTable()
        {
            Instruction withoutHost = Emit.Number(Count * sizeof(long));
            Instruction keep = Instruction.Create(OpCodes.Stsfld, Table);
            return UnlessHosted(TableProperty, withoutHost).Concat(new[] { Instruction.Create(OpCodes.Ldc_I8, assemblyHash) })
                .Concat(CallHost(TableProperty, Types.IntPtr, Types.Int64)).Concat(new[] {
                    Instruction.Create(OpCodes.Dup), Instruction.Create(OpCodes.Brtrue, keep), Instruction.Create(OpCodes.Pop),
                    withoutHost, CallMarshal("AllocHGlobal", Types.IntPtr, Types.Int32), keep
                });
        }

        protected TypeReference SystemType(string name) => Emit.CoreType(Module, Emit.CoreLibrary, "System", name);

        private IEnumerable<Instruction> UnlessHosted(string property, Instruction target)
        {
            return LoadProperty(property).Concat(new[] { Instruction.Create(OpCodes.Brfalse, target) });
        }

        private IEnumerable<Instruction> CallHost(string property, TypeReference result, TypeReference parameter)
        {
            MethodReference toNumber = Emit.StaticMethod(SystemType("Convert"), "ToInt64", Types.Int64, Types.String, Types.Int32);
            var signature = new CallSite(result) { CallingConvention = MethodCallingConvention.C };
            signature.Parameters.Add(new ParameterDefinition(parameter));
            return LoadProperty(property).Concat(new[] {
                Instruction.Create(OpCodes.Castclass, Types.String), Emit.Number(16), Instruction.Create(OpCodes.Call, toNumber),
                Instruction.Create(OpCodes.Conv_I), Instruction.Create(OpCodes.Calli, signature)
            });
        }

        private Instruction[] LoadProperty(string name)
        {
            MethodReference getData = Emit.StaticMethod(SystemType("AppContext"), "GetData", Types.Object, Types.String);
            return new[] { Instruction.Create(OpCodes.Ldstr, name), Instruction.Create(OpCodes.Call, getData) };
        }

        private Instruction CallMarshal(string name, TypeReference result, TypeReference parameter)
        {
            TypeReference marshal = Emit.CoreType(Module, Emit.CoreLibrary, "System.Runtime.InteropServices", "Marshal");
            return Instruction.Create(OpCodes.Call, Emit.StaticMethod(marshal, name, result, parameter));
        }
    }
}
