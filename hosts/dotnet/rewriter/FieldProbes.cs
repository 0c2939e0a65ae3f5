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

        private readonly bool onlyCovers;

        public FieldProbes(ModuleDefinition module, bool onlyCovers) : base(module)
        {
            this.onlyCovers = onlyCovers;
        }

        public List<TypeDefinition> Pages { get; } = new List<TypeDefinition>();

        public override Instruction[] Increment(int probe)
        {
            while (Pages.Count <= probe / PageCounters)
                Pages.Add(Emit.AddClass(Module, "Counters" + Pages.Count, TypeAttributes.NotPublic));
            TypeDefinition page = Pages[probe / PageCounters];
            while (page.Fields.Count <= probe % PageCounters)
                Emit.AddField(page, "C" + page.Fields.Count, onlyCovers ? Module.TypeSystem.Byte : Module.TypeSystem.Int64);
            FieldDefinition counter = page.Fields[probe % PageCounters];
            if (onlyCovers)
                return new[] { Instruction.Create(OpCodes.Ldc_I4_1), Instruction.Create(OpCodes.Stsfld, counter) };
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, counter), Instruction.Create(OpCodes.Ldc_I4_1),
                Instruction.Create(OpCodes.Conv_I8), Instruction.Create(OpCodes.Add),
                Instruction.Create(OpCodes.Stsfld, counter)
            };
        }
    }
}
