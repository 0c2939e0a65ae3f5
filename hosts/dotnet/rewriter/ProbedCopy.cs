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
        private readonly Hazards hazards;
        private readonly CallSites callSites;
        private readonly List<ProbedMethod> methods;

        /// <summary>Changes the original's module. `stack` may be null, and so may `library`, the app's copy of the core library.</summary>
        public ProbedCopy(Original original, Counts counts, Probes probes, ShadowStack stack, ProbedCopy library)
        {
            this.original = original;
            this.probes = probes;
            List<MethodDefinition> withCode = original.Types.SelectMany(type => type.Methods).Where(Original.HasCode).ToList();
            var callees = new Callees(original.Module, library?.original.Module);
            hazards = new Hazards(original.Module, withCode, callees, probes, library?.hazards);
            Hazards ownHazards = library == null || !original.Module.HasSymbols ? hazards
                : new Hazards(original.Module, withCode, new Callees(original.Module, null), probes, null);
            methods = withCode.Select(method => new ProbedMethod(method, counts, probes, hazards, ownHazards)).ToList();
            callSites = new CallSites(methods, callees, hazards, probes, library?.callSites);
            probes.Reserve();
            labels = probes.TakesLabels ? new Labels(original, probes) : null;
            int functionCount = 0;
            foreach (ProbedMethod method in methods)
            {
                method.Weave(labels, stack, functionCount);
                functionCount += method.FunctionCount;
            }
            callSites.Finish(original.Module, original.Module.Assembly?.Name.Name == Emit.CoreLibrary);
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
            callSites.Describe(map);
            var namesakes = new Dictionary<string, int>();
            foreach (ProbedMethod method in methods)
                method.Describe(map, namesakes, isWritten);
            return map.ToArray();
        }
    }
}
