using System.Collections.Generic;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>A method's parameters and locals, and what its code does with them.</summary>
    internal sealed class Variables
    {
        private readonly HashSet<object> addressed = new HashSet<object>();
        private readonly HashSet<object> assigned = new HashSet<object>();
        private readonly MethodDefinition method;

        public Variables(MethodDefinition method)
        {
            this.method = method;
            foreach (Instruction instruction in method.Body.Instructions)
            {
                Code code = instruction.OpCode.Code;
                if (code == Code.Ldarga || code == Code.Ldarga_S || code == Code.Ldloca || code == Code.Ldloca_S)
                    addressed.Add(instruction.Operand);
                else if (code == Code.Starg || code == Code.Starg_S)
                    assigned.Add(instruction.Operand);
            }
        }

        /// <summary>The one that an instruction names, or null.</summary>
        public object Of(Instruction instruction)
        {
            Code code = instruction.OpCode.Code;
            if (code >= Code.Ldarg_0 && code <= Code.Ldarg_3)
            {
                int index = code - Code.Ldarg_0 - (method.HasThis ? 1 : 0);
                return index < 0 ? method.Body.ThisParameter : method.Parameters[index];
            }
            if (code >= Code.Ldloc_0 && code <= Code.Stloc_3)
                return method.Body.Variables[code - (code < Code.Stloc_0 ? Code.Ldloc_0 : Code.Stloc_0)];
            return instruction.Operand is ParameterDefinition || instruction.Operand is VariableDefinition ? instruction.Operand : null;
        }

        /// <summary>Whether only the instructions that name it can change it.</summary>
        public bool IsPrivate(object variable) => variable != null && !addressed.Contains(variable);

        /// <summary>True of a struct, and of `this` and a `ref` parameter as the caller gave them.</summary>
        public bool IsNeverNull(object variable)
        {
            var parameter = variable as ParameterDefinition;
            TypeReference type = parameter?.ParameterType ?? (variable as VariableDefinition)?.VariableType;
            while (type is IModifierType)
                type = ((IModifierType)type).ElementType;
            if (parameter != null && (type.IsByReference || parameter == method.Body.ThisParameter))
                return IsPrivate(parameter) && !assigned.Contains(parameter);
            return type != null && type.IsValueType && !type.IsPrimitive;
        }
    }
}
