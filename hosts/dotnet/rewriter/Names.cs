using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;

namespace Blockpipe.Rewriter
{
    /// <summary>Names types and signatures as .NET's own events do.</summary>
    internal static class Names
    {
        private static readonly Dictionary<MetadataType, string> PlainTypes = new Dictionary<MetadataType, string>
        {
            [MetadataType.Void] = "void",
            [MetadataType.Boolean] = "bool",
            [MetadataType.Char] = "wchar",
            [MetadataType.SByte] = "int8",
            [MetadataType.Byte] = "unsigned int8",
            [MetadataType.Int16] = "int16",
            [MetadataType.UInt16] = "unsigned int16",
            [MetadataType.Int32] = "int32",
            [MetadataType.UInt32] = "unsigned int32",
            [MetadataType.Int64] = "int64",
            [MetadataType.UInt64] = "unsigned int64",
            [MetadataType.Single] = "float32",
            [MetadataType.Double] = "float64",
            [MetadataType.String] = "class System.String",
            [MetadataType.TypedByReference] = "refany",
            [MetadataType.IntPtr] = "int",
            [MetadataType.UIntPtr] = "unsigned int",
            [MetadataType.Object] = "class System.Object"
        };

        /// <summary>"Ns.Outer+Inner`1"</summary>
        public static string OfType(TypeReference type)
        {
            return (type.IsNested ? OfType(type.DeclaringType) + "+" : "") + OwnName(type);
        }

        /// <summary>"instance int32  ", which the parameters follow in a signature.</summary>
        public static string OfResult(IMethodSignature method)
        {
            bool isGeneric = (method as MethodReference)?.HasGenericParameters ?? false;
            return (method.HasThis ? "instance " : "") + (isGeneric ? "generic " : "") +
                   InSignature(method.ReturnType) + "  ";
        }

        /// <summary>"(class System.String,int32)"</summary>
        public static string OfParameters(IMethodSignature method)
        {
            return "(" + string.Join(",", method.Parameters.Select(each => InSignature(each.ParameterType))) + ")";
        }

        private static string OwnName(TypeReference type) => type.Namespace == "" ? type.Name : type.Namespace + "." + type.Name;

        // In a signature, .NET leaves out the types that enclose a type.
        private static string InSignature(TypeReference type)
        {
            TypeReference inner = (type as TypeSpecification)?.ElementType;
            switch (type.MetadataType)
            {
                case MetadataType.Var:
                    return "!" + ((GenericParameter)type).Position;
                case MetadataType.MVar:
                    return "!!" + ((GenericParameter)type).Position;
                case MetadataType.ByReference:
                    return InSignature(inner) + "&";
                case MetadataType.Pointer:
                    return InSignature(inner) + "*";
                case MetadataType.Array:
                    return InSignature(inner) + "[" + new string(',', ((ArrayType)type).Rank - 1) + "]";
                case MetadataType.GenericInstance:
                    return (type.IsValueType ? "value class " : "class ") + OwnName(inner) + "<" +
                           string.Join(",", ((GenericInstanceType)type).GenericArguments.Select(InSignature)) + ">";
                case MetadataType.RequiredModifier:
                    return "required_modifier " + OwnName(((IModifierType)type).ModifierType) + " " + InSignature(inner);
                case MetadataType.OptionalModifier:
                    return "optional_modifier " + OwnName(((IModifierType)type).ModifierType) + " " + InSignature(inner);
                case MetadataType.FunctionPointer:
                    return "fnptr " + OfResult((IMethodSignature)type) + OfParameters((IMethodSignature)type);
                default:
                    return PlainTypes.ContainsKey(type.MetadataType) ? PlainTypes[type.MetadataType]
                         : (type.IsValueType ? "value class " : "class ") + OwnName(type);
            }
        }
    }
}
