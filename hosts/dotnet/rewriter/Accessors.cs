using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>The methods that only read or write one field. None may have probes yet.</summary>
    internal static class Accessors
    {
        private static readonly Code[] Getter = { Code.Ldarg_0, Code.Ldfld, Code.Ret };
        private static readonly Code[] Setter = { Code.Ldarg_0, Code.Ldarg_1, Code.Stfld, Code.Ret };

        public static bool Include(MethodDefinition method)
        {
            Code[] shape = method.Parameters.Count == 0 ? Getter : Setter;
            if (!method.HasThis || method.Parameters.Count > 1 || method.IsConstructor || method.HasGenericParameters ||
                !method.Body.Instructions.Select(instruction => instruction.OpCode.Code).SequenceEqual(shape))
                return false;
            var field = (FieldReference)method.Body.Instructions.Last().Previous.Operand;
            TypeReference value = shape == Getter ? method.ReturnType : method.Parameters[0].ParameterType;
            return IsItself(field.DeclaringType, method.DeclaringType) && NeedsNoConversion(field.FieldType, value);
        }

        /// <summary>Makes the call that read or write, if the callee is one of them.</summary>
        public static bool TryReplace(Instruction call, MethodDefinition callee)
        {
            if (!Include(callee))
                return false;
            Instruction access = callee.Body.Instructions.Last().Previous;
            var field = (FieldReference)access.Operand;
            TypeReference owner = ((MethodReference)call.Operand).DeclaringType;
            call.OpCode = access.OpCode;
            call.Operand = owner.IsGenericInstance ? new FieldReference(field.Name, field.FieldType, owner) : field;
            return true;
        }

        private static bool IsItself(TypeReference type, TypeDefinition owner)
        {
            var instance = type as GenericInstanceType;
            return instance == null ? type == owner
                : instance.ElementType == owner && instance.GenericArguments.SequenceEqual(owner.GenericParameters);
        }

        // A call converts a number that it passes, as from a double to a float.
        private static bool NeedsNoConversion(TypeReference field, TypeReference value)
        {
            return field.FullName == value.FullName || !(field.IsValueType || value.IsValueType);
        }
    }
}
