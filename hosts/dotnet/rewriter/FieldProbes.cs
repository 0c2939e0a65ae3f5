using System.Collections.Generic;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// For the browser: a static field for each probe, which the interpreter reaches in the fewest
    /// steps. Mono lays a class's static fields out in order, so each class is one page of the table.
    /// No class has a constructor, so probes work from the runtime's first instruction.
    /// </summary>
    internal sealed class FieldProbes : Probes
    {
        /// <summary>As in browser/script/profiler.js. Mono searches a class's fields one by one.</summary>
        public const int PageCounters = 256;

        /// <summary>Twice the interpreter's own limit for inlining. The calls that this saves make up for some of the probes.</summary>
        private const int TwinnedBelowBytes = 64;

        private readonly bool onlyCovers;
        private readonly bool isFramework;

        public FieldProbes(ModuleDefinition module, bool onlyCovers, bool isFramework) : base(module)
        {
            this.onlyCovers = onlyCovers;
            this.isFramework = isFramework;
        }

        public List<TypeDefinition> Pages { get; } = new List<TypeDefinition>();

        /// <summary>The framework's initialisers are trusted not to fail.</summary>
        public override bool EntryInitializesType => !isFramework;

        // A stack trace would name the twin, or leave it out.
        public override bool IsInlined(MethodDefinition method, Hazards hazards)
        {
            return (method.Body.CodeSize < TwinnedBelowBytes || method.AggressiveInlining) && !Intrinsics.MayBeReplaced(method) &&
                   MayLoseFrame(method, hazards);
        }

        public override void Reserve()
        {
            TypeReference counter = onlyCovers ? Module.TypeSystem.Byte : Module.TypeSystem.Int64;
            for (int probe = 0; probe < Count; probe++)
            {
                if (probe % PageCounters == 0)
                    Pages.Add(Emit.AddClass(Module, "Counters" + Pages.Count, TypeAttributes.NotPublic));
                Emit.AddField(Pages[Pages.Count - 1], "C" + probe % PageCounters, counter);
            }
        }

        public override Instruction[] Increment(int probe)
        {
            FieldDefinition counter = Pages[probe / PageCounters].Fields[probe % PageCounters];
            if (onlyCovers)
                return new[] { Instruction.Create(OpCodes.Ldc_I4_1), Instruction.Create(OpCodes.Stsfld, counter) };
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, counter), Instruction.Create(OpCodes.Ldc_I4_1),
                Instruction.Create(OpCodes.Conv_I8), Instruction.Create(OpCodes.Add),
                Instruction.Create(OpCodes.Stsfld, counter)
            };
        }

        protected override bool MayLoseFrame(MethodDefinition method, Hazards hazards) => isFramework || base.MayLoseFrame(method, hazards);
    }
}
