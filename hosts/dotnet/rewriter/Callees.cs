using System.Collections.Generic;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>Tells which method a call enters, where that is one of the module's or of the probed core library's.</summary>
    internal sealed class Callees
    {
        private readonly Dictionary<MethodReference, MethodDefinition> resolved = new Dictionary<MethodReference, MethodDefinition>();
        private readonly ModuleDefinition module;
        private readonly ModuleDefinition library;

        /// <summary>`library` may be null.</summary>
        public Callees(ModuleDefinition module, ModuleDefinition library)
        {
            this.module = module;
            this.library = library;
        }

        /// <summary>Null for any other instruction, and where the object or a type argument decides.</summary>
        public MethodDefinition Of(Instruction call)
        {
            if ((call.OpCode != OpCodes.Call && call.OpCode != OpCodes.Callvirt && call.OpCode != OpCodes.Newobj) ||
                call.Previous?.OpCode.OpCodeType == OpCodeType.Prefix)
                return null;
            MethodReference target = ((MethodReference)call.Operand).GetElementMethod();
            MethodDefinition callee;
            if (!resolved.TryGetValue(target, out callee))
                resolved[target] = callee = Find(target);
            return callee == null || (call.OpCode == OpCodes.Callvirt && callee.IsVirtual) ? null : callee;
        }

        private MethodDefinition Find(MethodReference target)
        {
            if (!Original.IsDefinedIn(module, target.DeclaringType))
                return FindInLibrary(target);
            return target as MethodDefinition ?? MetadataResolver.GetMethod(target.DeclaringType.Resolve().Methods, target);
        }

        // The framework's other assemblies forward the library's public types to it.
        private MethodDefinition FindInLibrary(MethodReference target)
        {
            TypeReference named = target.DeclaringType.GetElementType();
            if (library == null || target.DeclaringType.IsArray ||
                !(named.Scope?.Name + ".").StartsWith("System.", System.StringComparison.Ordinal))
                return null;
            TypeDefinition owner = library.GetType(named.FullName);
            return owner != null && IsPublic(owner) ? MetadataResolver.GetMethod(owner.Methods, target) : null;
        }

        private static bool IsPublic(TypeDefinition type) => type.IsPublic || (type.IsNestedPublic && IsPublic(type.DeclaringType));
    }
}
