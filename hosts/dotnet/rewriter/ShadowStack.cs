using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Makes methods keep a stack of their numbers, and call the page's sampler now and then: nothing
    /// else can look at a thread in a browser. One assembly, the home, has the stack for all.
    /// </summary>
    internal sealed class ShadowStack
    {
        /// <summary>As in browser/page.c. Deeper frames overwrite the outermost.</summary>
        private const int Capacity = 4096;

        private const int MethodBits = 20;
        private const int LeftOutUpToBytes = 32;
        private const string ClassName = "ShadowStack";

        private readonly ModuleDefinition module;
        private readonly int assemblyNumber;
        private readonly FieldReference depth;
        private readonly FieldReference countdown;
        private readonly FieldReference frames;
        private readonly MethodReference poll;

        public ShadowStack(ModuleDefinition module, string home, int assemblyNumber)
        {
            this.module = module;
            this.assemblyNumber = assemblyNumber;
            TypeReference number = module.TypeSystem.Int32;
            if (module.Assembly.Name.Name != home)
            {
                var owner = new TypeReference(Emit.Namespace, ClassName, module, Emit.Reference(module, home));
                depth = new FieldReference("Depth", number, owner);
                countdown = new FieldReference("Countdown", number, owner);
                frames = new FieldReference("Frames", module.TypeSystem.IntPtr, owner);
                poll = Emit.StaticMethod(owner, "Poll", module.TypeSystem.Void);
                return;
            }
            TypeDefinition type = Emit.AddClass(module, ClassName, TypeAttributes.Public);
            depth = Emit.AddField(type, "Depth", number);
            countdown = Emit.AddField(type, "Countdown", number);
            frames = Emit.AddField(type, "Frames", module.TypeSystem.IntPtr);
            FieldDefinition sampler = Emit.AddField(type, "Sampler", module.TypeSystem.IntPtr);
            poll = AddPoll(type, sampler);
            Fields = new[] { depth, countdown, frames, sampler };
        }

        /// <summary>What the page reads and sets, in the home; otherwise null.</summary>
        public FieldReference[] Fields { get; }

        /// <summary>A short method without a loop counts as its caller.</summary>
        public void Add(MethodBody body, FlowGraph graph, Weaver weaver, int methodNumber)
        {
            if ((body.CodeSize <= LeftOutUpToBytes && !graph.Blocks.Any(block => block.IsLoopHead)) ||
                body.Instructions.Any(each => each.OpCode == OpCodes.Tail || each.OpCode == OpCodes.Jmp))
                return;
            VariableDefinition callers = Emit.AddLocal(body, module.TypeSystem.Int32);
            weaver.AtEntry(Push(callers, assemblyNumber << MethodBits | methodNumber).Concat(CountDown()));
            foreach (Block block in graph.Blocks)
            {
                // A filter runs on top of the frames that threw.
                if (body.ExceptionHandlers.Any(clause => clause.HandlerStart == block.First))
                    weaver.Before(block.First, SetDepth(callers, 1));
                if (block.IsLoopHead)
                    weaver.Before(block.First, CountDown());
                if (block.Last.OpCode == OpCodes.Ret)
                    weaver.Before(block.Last, SetDepth(callers, 0));
            }
        }

        private MethodDefinition AddPoll(TypeDefinition type, FieldDefinition sampler)
        {
            var hostCall = new CallSite(module.TypeSystem.Void) { CallingConvention = MethodCallingConvention.C };
            Instruction done = Instruction.Create(OpCodes.Ret);
            return Emit.AddMethod(type, "Poll", module.TypeSystem.Void, new[] {
                Emit.Number(int.MaxValue), Instruction.Create(OpCodes.Stsfld, countdown),
                Instruction.Create(OpCodes.Ldsfld, sampler), Instruction.Create(OpCodes.Brfalse, done),
                Instruction.Create(OpCodes.Ldsfld, sampler), Instruction.Create(OpCodes.Calli, hostCall), done
            });
        }

        // Until the page has given the stack its memory, only the depth is kept.
        private IEnumerable<Instruction> Push(VariableDefinition callers, int frame)
        {
            Instruction[] deepen = SetDepth(callers, 1);
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, depth), Instruction.Create(OpCodes.Stloc, callers),
                Instruction.Create(OpCodes.Ldsfld, frames), Instruction.Create(OpCodes.Brfalse_S, deepen[0]),
                Instruction.Create(OpCodes.Ldsfld, frames), Instruction.Create(OpCodes.Ldloc, callers),
                Emit.Number(Capacity - 1), Instruction.Create(OpCodes.And), Emit.Number(2),
                Instruction.Create(OpCodes.Shl), Instruction.Create(OpCodes.Add), Emit.Number(frame),
                Instruction.Create(OpCodes.Stind_I4)
            }.Concat(deepen);
        }

        private Instruction[] SetDepth(VariableDefinition callers, int more)
        {
            return new[] { Instruction.Create(OpCodes.Ldloc, callers) }
                .Concat(more == 0 ? new Instruction[0] : new[] { Emit.Number(more), Instruction.Create(OpCodes.Add) })
                .Concat(new[] { Instruction.Create(OpCodes.Stsfld, depth) }).ToArray();
        }

        private Instruction[] CountDown()
        {
            Instruction done = Instruction.Create(OpCodes.Nop);
            return new[] {
                Instruction.Create(OpCodes.Ldsfld, countdown), Instruction.Create(OpCodes.Ldc_I4_1),
                Instruction.Create(OpCodes.Sub), Instruction.Create(OpCodes.Dup),
                Instruction.Create(OpCodes.Stsfld, countdown), Instruction.Create(OpCodes.Ldc_I4_0),
                Instruction.Create(OpCodes.Bgt_S, done), Instruction.Create(OpCodes.Call, poll), done
            };
        }
    }
}
