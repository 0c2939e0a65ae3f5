using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>Writes the probed assembly and its map, in the layout that probed_copy.h gives.</summary>
    internal static class ProbedCopy
    {
        private const int DebugIdOffset = 4;
        private const int DebugIdSize = 16;

        public static void Write(ModuleDefinition module, byte[] original, Stream output)
        {
            byte[] debugId = ReadDebugId(module);
            List<TypeDefinition> types = module.GetTypes().ToList();
            List<uint> typeTokens = types.Select(type => type.MetadataToken.ToUInt32()).ToList();
            var probes = new ProbeFactory(module, original);
            List<ProbedMethod> methods = types.SelectMany(type => type.Methods)
                .Where(method => method.HasBody && method.Body.Instructions.Count > 0)
                .Select(method => new ProbedMethod(method, probes)).ToList();
            var symbolStream = new MemoryStream();
            byte[] copy = WriteImage(module, symbolStream);
            byte[] symbols = ToWholeWords(symbolStream);
            int[] probePositions = probes.Locate(copy);

            var map = new BinaryWriter(output);
            map.Write(copy.Length);
            map.Write(symbols.Length);
            map.Write(types.Count);
            map.Write(debugId);
            map.Write(copy);
            map.Write(symbols);
            foreach (int i in Enumerable.Range(0, types.Count).OrderBy(i => types[i].MetadataToken.RID))
                map.Write(typeTokens[i]);
            foreach (ProbedMethod method in methods)
                method.Describe(map, probePositions);
        }

        private static byte[] WriteImage(ModuleDefinition module, Stream symbols)
        {
            // Mono must not pair the copy with the original's symbols or precompiled code.
            byte[] identity = module.Mvid.ToByteArray();
            identity[0] ^= 1;
            module.Mvid = new Guid(identity);
            var image = new MemoryStream();
            module.Write(image, new WriterParameters
            {
                SymbolWriterProvider = new PortablePdbWriterProvider(),
                SymbolStream = symbols
            });
            return ToWholeWords(image);
        }

        private static byte[] ToWholeWords(MemoryStream stream)
        {
            byte[] bytes = stream.ToArray();
            Array.Resize(ref bytes, (bytes.Length + 3) / 4 * 4);
            return bytes;
        }

        private static byte[] ReadDebugId(ModuleDefinition module)
        {
            ImageDebugHeaderEntry entry = module.GetDebugHeader().Entries.LastOrDefault(
                each => each.Directory.Type == ImageDebugType.CodeView &&
                        each.Data.Length >= DebugIdOffset + DebugIdSize);
            return entry?.Data.Skip(DebugIdOffset).Take(DebugIdSize).ToArray() ?? new byte[DebugIdSize];
        }
    }
}
