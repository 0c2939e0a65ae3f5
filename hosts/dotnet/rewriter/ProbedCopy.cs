using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>An assembly with probes in every method, and the map back to its original.</summary>
    internal sealed class ProbedCopy
    {
        private readonly Original original;
        private readonly Probes probes;
        private readonly Labels labels;
        private readonly List<ProbedMethod> methods = new List<ProbedMethod>();

        /// <summary>Changes the original's module. `stack` may be null.</summary>
        public ProbedCopy(Original original, Counts counts, Probes probes, ShadowStack stack)
        {
            this.original = original;
            this.probes = probes;
            int functionCount = 0;
            List<MethodDefinition> withCode = original.Types.SelectMany(type => type.Methods).Where(Original.HasCode).ToList();
            List<MethodDefinition> withBlocks = counts == Counts.Blocks ? withCode : new List<MethodDefinition>();
            var hazards = new Hazards(original.Module, withBlocks);
            var accessors = new Accessors(original.Module, withBlocks, probes.CanWaiveAccess);
            labels = probes.TakesLabels ? new Labels(original, probes) : null;
            foreach (MethodDefinition method in withCode)
            {
                var probed = new ProbedMethod(method, counts, probes, hazards, accessors);
                probed.Weave(probes, labels, stack, functionCount);
                functionCount += probed.FunctionCount;
                methods.Add(probed);
            }
            accessors.Finish();
            probes.Finish();
        }

        /// <summary>`symbols` gets a portable PDB, unless it is null.</summary>
        public byte[] WriteImage(Stream symbols)
        {
            // A runtime must not pair the copy with the original's symbols or precompiled code.
            byte[] identity = original.Module.Mvid.ToByteArray();
            identity[0] ^= 1;
            original.Module.Mvid = new Guid(identity);
            var image = new MemoryStream();
            original.Module.Write(image, new WriterParameters
            {
                SymbolWriterProvider = symbols == null ? null : new PortablePdbWriterProvider(),
                SymbolStream = symbols
            });
            return image.ToArray();
        }

        public byte[] WriteMap(bool isWritten)
        {
            var map = new MapWriter();
            map.Number(probes.Count);
            map.Number(labels?.AreSet == true ? 1 : 0);
            map.Hash(original.Hash);
            map.Bytes(original.DebugId);
            map.Text(original.Module.Assembly?.Name.Name ?? original.Module.Name);
            var namesakes = new Dictionary<string, int>();
            foreach (ProbedMethod method in methods)
                method.Describe(map, namesakes, isWritten);
            return map.ToArray();
        }
    }
}
