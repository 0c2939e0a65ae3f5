using System;
using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;

namespace Blockpipe.Rewriter
{
    /// <summary>What is known of the core library's methods, whose IL may not be what runs.</summary>
    internal static class Intrinsics
    {
        private static readonly HashSet<string> Harmless = Names(
            "Object .ctor GetType", "Type GetTypeFromHandle", "Math Min Max", "ValueTuple`2 .ctor",
            "String get_Length IsNullOrEmpty op_Equality op_Inequality",
            "Nullable`1 .ctor get_HasValue GetValueOrDefault",
            "Span`1 get_Length get_IsEmpty", "ReadOnlySpan`1 get_Length get_IsEmpty",
            "Collections.Generic.List`1 get_Count",
            "Runtime.CompilerServices.Unsafe Add AddByteOffset AreSame As AsPointer AsRef ByteOffset IsAddressGreaterThan " +
            "IsAddressLessThan NullRef SizeOf SkipInit SubtractByteOffset",
            "Runtime.CompilerServices.RuntimeHelpers CreateSpan IsBitwiseEquatable IsReferenceOrContainsReferences",
            "Runtime.InteropServices.MemoryMarshal GetReference", "Runtime.Intrinsics.Vector128 get_IsHardwareAccelerated",
            "Numerics.BitOperations LeadingZeroCount Log2 PopCount RotateLeft TrailingZeroCount");

        private static readonly string[] VectorVerbs = (
            "Add And As Bitmask Compare ConditionalSelect ConvertNarrowing Create Equals ExtractMost GreaterThan LessThan Load Max Min " +
            "Narrow Shift Shuffle Store Subtract Swizzle ToScalar Widen get_Count get_Zero op_Addition op_Bitwise op_Equality " +
            "op_Exclusive op_Inequality op_Ones op_Subtraction op_Unsigned").Split(' ');

        // Mono's interpreter knows these by their names, with or without the attribute.
        private static readonly string[] ReplacedTypes = {
            "Array", "Diagnostics.Debugger", "Enum", "Marvin", "MathF", "Numerics.BitOperations", "Numerics.Plane",
            "Numerics.Quaternion", "Numerics.Vector", "Runtime.CompilerServices.JitHelpers", "Runtime.CompilerServices.RuntimeFeature",
            "Runtime.CompilerServices.RuntimeHelpers", "Runtime.CompilerServices.Unsafe", "Runtime.Intrinsics.", "RuntimeMethodHandle",
            "Text.Unicode.Utf16Utility", "Threading.Interlocked", "Threading.Thread", "Threading.Volatile", "Type"
        };

        private static readonly HashSet<string> Replaced = Names(
            "Object GetType", "SpanHelpers ClearWithReferences", "String FastAllocateString get_Chars get_Length",
            "Text.Ascii WidenAsciiToUtf16", "Runtime.InteropServices.MemoryMarshal GetArrayDataReference");

        // Others are replaced by a compiler only. Should the interpreter learn one, its IL still does the same.
        private static readonly HashSet<string> Interpreted = Names(
            "Span`1 get_Length", "ReadOnlySpan`1 get_Length",
            "Runtime.CompilerServices.Unsafe Add IsNullRef NullRef ReadUnaligned Subtract WriteUnaligned",
            "Runtime.Intrinsics.Vector128 LoadAligned LoadUnsafe Store StoreAligned StoreUnsafe Widen",
            "Runtime.Intrinsics.Vector128`1 get_IsSupported", "Runtime.Intrinsics.SimdVectorExtensions Store");

        /// <summary>Whether it neither throws nor waits, though its code is in another assembly or is replaced.</summary>
        public static bool IsHarmless(MethodReference method) => Harmless.Contains(NameOf(method)) || IsVectorArithmetic(method);

        /// <summary>Whether the browser's interpreter may put instructions of its own in the place of a call.</summary>
        public static bool MayBeReplaced(MethodDefinition method)
        {
            if (method.Module.Assembly?.Name.Name != Emit.CoreLibrary || Interpreted.Contains(NameOf(method)))
                return false;
            string owner = method.DeclaringType.FullName;
            if (owner == "System.Math")
                return method.Parameters.Any(each => each.ParameterType.Name == "Double" || each.ParameterType.Name == "Single");
            return Replaced.Contains(NameOf(method)) ||
                   ReplacedTypes.Any(type => owner.StartsWith("System." + type, StringComparison.Ordinal)) ||
                   method.CustomAttributes.Any(each => each.AttributeType.Name == "IntrinsicAttribute") ||
                   (method.IsConstructor && method.Parameters.Any(each => each.ParameterType.IsPointer));
        }

        // Vectors of a type that they cannot hold throw, and so do a division, and a lane or an address that is wrong.
        private static bool IsVectorArithmetic(MethodReference method)
        {
            TypeReference owner = method.DeclaringType;
            bool isVector = owner.Namespace == "System.Runtime.Intrinsics" ? owner.Name == "Vector128" || owner.Name == "Vector128`1"
                : owner.Name == "PackedSimd" && method.Module.Assembly?.Name.Name == Emit.CoreLibrary;
            return isVector && VectorVerbs.Any(verb => method.Name.StartsWith(verb, StringComparison.Ordinal)) &&
                   new[] { method as IGenericInstance, owner as IGenericInstance }.Where(each => each != null)
                       .SelectMany(each => each.GenericArguments).All(IsNumber) &&
                   method.Parameters.Select(each => each.ParameterType)
                       .All(type => !type.IsPointer && !type.IsArray && !type.Name.Contains("Span"));
        }

        private static bool IsNumber(TypeReference type)
        {
            return type.MetadataType >= MetadataType.SByte && type.MetadataType <= MetadataType.Double;
        }

        private static string NameOf(MethodReference method) => method.DeclaringType.GetElementType().FullName + "::" + method.Name;

        // Each line is a type and its methods.
        private static HashSet<string> Names(params string[] lines)
        {
            return new HashSet<string>(lines.Select(line => line.Split(' ')).SelectMany(
                words => words.Skip(1).Select(name => "System." + words[0] + "::" + name)));
        }
    }
}
