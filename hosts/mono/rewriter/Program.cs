using System;
using System.IO;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Puts probes into a copy of an assembly, for blockpipe-mono. Standard input holds the
    /// assembly's size as four bytes, the assembly, and its symbols if it has any; the argument is
    /// the folder of its dependencies. Standard output gets the copy as ProbedCopy writes it. A
    /// failure is one line on standard error that continues the assembly's name.
    /// </summary>
    internal static class Program
    {
        private static int Main(string[] arguments)
        {
            try
            {
                var input = new MemoryStream();
                Console.OpenStandardInput().CopyTo(input);
                input.Position = 0;
                var reader = new BinaryReader(input);
                byte[] assembly = reader.ReadBytes(reader.ReadInt32());
                byte[] symbols = reader.ReadBytes((int)(input.Length - input.Position));
                using (var output = new BufferedStream(Console.OpenStandardOutput()))
                    ProbedCopy.Write(Read(assembly, symbols, arguments[0]), assembly, output);
                return 0;
            }
            catch (Exception failure)
            {
                Console.Error.Write(Explain(failure));
                return 1;
            }
        }

        private static string Explain(Exception failure)
        {
            var unresolved = failure as AssemblyResolutionException;
            if (unresolved != null)
                return "needs " + unresolved.AssemblyReference.Name + ", which is missing";
            if (failure is InvalidDataException)
                return failure.Message;
            if (failure is NotSupportedException || failure is ResolutionException)
                return "cannot be given probes: " + failure.Message;
            return "is damaged, or is not a .NET assembly; build or copy it again";
        }

        private static ModuleDefinition Read(byte[] assembly, byte[] symbols, string folder)
        {
            if (assembly.Take(4).SequenceEqual(new byte[] { 0x7F, (byte)'E', (byte)'L', (byte)'F' }))
                throw new InvalidDataException("is native code, not a .NET assembly; name the managed .dll or .exe");
            var resolver = new DefaultAssemblyResolver();
            foreach (string relative in resolver.GetSearchDirectories())
                resolver.RemoveSearchDirectory(relative);
            resolver.AddSearchDirectory(folder);
            string monoPath = Environment.GetEnvironmentVariable("MONO_PATH") ?? "";
            foreach (string extra in monoPath.Split(':').Where(Directory.Exists))
                resolver.AddSearchDirectory(extra);

            var parameters = new ReaderParameters { AssemblyResolver = resolver };
            var module = ModuleDefinition.ReadModule(new MemoryStream(assembly), parameters);
            if ((module.Attributes & ModuleAttributes.ILOnly) == 0)
                throw new NotSupportedException("it holds native code; use the build that has only IL");
            if (TryReadSymbols(module, symbols))
                return module;
            return ModuleDefinition.ReadModule(new MemoryStream(assembly), parameters);
        }

        // Stale or damaged symbols cost only the line numbers, but leave the module half read.
        private static bool TryReadSymbols(ModuleDefinition module, byte[] symbols)
        {
            try
            {
                ISymbolReader reader = OpenSymbols(module, symbols);
                if (reader == null)
                    return true;
                module.ReadSymbols(reader);
                foreach (MethodDefinition method in module.GetTypes().SelectMany(type => type.Methods))
                    GC.KeepAlive(method.Body);
                return true;
            }
            catch (Exception)
            {
                return false;
            }
        }

        private static ISymbolReader OpenSymbols(ModuleDefinition module, byte[] symbols)
        {
            if (module.GetDebugHeader().Entries.Any(
                    entry => entry.Directory.Type == ImageDebugType.EmbeddedPortablePdb))
                return new EmbeddedPortablePdbReaderProvider().GetSymbolReader(module, "");
            if (symbols.Length == 0)
                return null;
            // A portable PDB starts with "BSJB", and a Windows one with "Microsoft".
            ISymbolReaderProvider provider;
            if (symbols[0] == 'B')
                provider = new PortablePdbReaderProvider();
            else if (symbols[0] == 'M')
                provider = new Mono.Cecil.Pdb.NativePdbReaderProvider();
            else
                provider = new Mono.Cecil.Mdb.MdbReaderProvider();
            return provider.GetSymbolReader(module, new MemoryStream(symbols));
        }
    }
}
