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
        private const string LabelProperty = "Blockpipe.SetLabel";

        private readonly long assemblyHash;
        private readonly TypeDefinition counters;

        protected CoreClrProbes(Original original) : base(original.Module)
        {
            assemblyHash = unchecked((long)original.Hash);
            counters = Emit.AddClass(Module, "Counters", TypeAttributes.BeforeFieldInit);
            Table = AddConstant("Table");
            IsOptimized = Module.Assembly?.CustomAttributes.Any(ForbidsOptimizing) != true;
        }

        public override bool CanWaiveAccess => true;

        public override bool TakesLabels => true;

        /// <summary>
        /// If so a probe is a call of a helper, since the size of a method's IL decides whether it is
        /// inlined. In a debug build that would stay a call.
        /// </summary>
        protected bool IsOptimized { get; }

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

        /// <summary>A field that is a constant in optimised code.</summary>
        protected FieldDefinition AddConstant(string name)
        {
            FieldDefinition field = Emit.AddField(counters, name, Types.IntPtr);
            field.IsInitOnly = true;
            return field;
        }

        protected MethodDefinition AddHelper(string name, TypeReference result, IEnumerable<Instruction> code,
                                             params TypeReference[] parameters)
        {
            MethodDefinition helper = Emit.AddMethod(counters, name, result, code.Concat(Emit.Plain(OpCodes.Ret)), parameters);
            helper.ImplAttributes = MethodImplAttributes.AggressiveInlining;
            return helper;
        }

        /// <summary>Sets the field Table, once all probes are made, and then runs `more`.</summary>
        protected void AddInitializer(int tableBytes, IEnumerable<Instruction> more)
        {
            Instruction keep = Instruction.Create(OpCodes.Stsfld, Table);
            IEnumerable<Instruction> code = AskHost("Blockpipe.Table").Concat(new[] {
                Instruction.Create(OpCodes.Dup), Instruction.Create(OpCodes.Brtrue, keep), Instruction.Create(OpCodes.Pop),
                Emit.Number(tableBytes), CallMarshal("AllocHGlobal", Types.IntPtr, Types.Int32), keep
            }).Concat(more).Concat(Emit.Plain(OpCodes.Ret));
            MethodDefinition initializer = Emit.AddMethod(counters, ".cctor", Types.Void, code);
            initializer.IsSpecialName = initializer.IsRuntimeSpecialName = true;
        }

        /// <summary>Pushes the address that one of the host's functions gives for this assembly, or 0.</summary>
        protected IEnumerable<Instruction> AskHost(string property)
        {
            Instruction withoutHost = Instruction.Create(OpCodes.Ldc_I4_0);
            Instruction done = Instruction.Create(OpCodes.Nop);
            return UnlessHosted(property, withoutHost).Concat(new[] { Instruction.Create(OpCodes.Ldc_I8, assemblyHash) })
                .Concat(CallHost(property, Types.IntPtr, Types.Int64))
                .Concat(new[] { Instruction.Create(OpCodes.Br, done), withoutHost, Instruction.Create(OpCodes.Conv_I), done });
        }

        // Both of its constructors have DisableOptimizations in the fourth byte.
        private static bool ForbidsOptimizing(CustomAttribute attribute)
        {
            return attribute.AttributeType.FullName == "System.Diagnostics.DebuggableAttribute" &&
                   (attribute.GetBlob().ElementAtOrDefault(3) & 1) != 0;
        }

        private Instruction CallMarshal(string name, TypeReference result, TypeReference parameter)
        {
            TypeReference marshal = Emit.CoreType(Module, Emit.CoreLibrary, "System.Runtime.InteropServices", "Marshal");
            return Instruction.Create(OpCodes.Call, Emit.StaticMethod(marshal, name, result, parameter));
        }

        private TypeReference SystemType(string name) => Emit.CoreType(Module, Emit.CoreLibrary, "System", name);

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
    }
}
