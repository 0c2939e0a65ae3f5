using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>A place where a counter could be incremented. It gets one, and code, once a count uses it.</summary>
    internal sealed class Probe
    {
        public int Number = -1;

        public bool IsUsed => Number >= 0;
    }

    /// <summary>The code that increments one counter of an assembly's table, as a runtime does it best.</summary>
    internal abstract class Probes
    {
        protected const int InlinedBelowBytes = 30;

        protected Probes(ModuleDefinition module)
        {
            Module = module;
        }

        public int Count { get; private set; }

        protected ModuleDefinition Module { get; }

        /// <summary>Gives their numbers.</summary>
        public List<int> Use(List<Probe> sum) => sum.Select(probe => probe.IsUsed ? probe.Number : probe.Number = Count++).ToList();

        /// <summary>Whether the host is told where an exception leaves a block. If not, probes must tell.</summary>
        public virtual bool HostSeesExceptions => false;

        /// <summary>
        /// Whether a call can fail in the initialisers of a type's static fields. Mono runs those before
        /// any method of the type, and CoreCLR only for a use of the fields.
        /// </summary>
        public virtual bool EntryInitializesType => false;

        /// <summary>Whether a call of an accessor can become the read or write of its private field.</summary>
        public virtual bool CanWaiveAccess => false;

        /// <summary>Whether the method, which has no probes yet, is better counted by its callers.</summary>
        public virtual bool IsInlined(MethodDefinition method, Hazards hazards)
        {
            return Accessors.Include(method) && (CanWaiveAccess || !method.DeclaringType.HasGenericParameters);
        }

        public virtual bool TakesLabels => false;

        /// <summary>If it takes labels, adds a method that gives the host a string as the label.</summary>
        public virtual MethodReference AddLabelSender(TypeDefinition owner) => null;

        /// <summary>Once all probes have their numbers, and before any has code.</summary>
        public virtual void Reserve()
        {
        }

        /// <summary>What must run first in a method, before its probes.</summary>
        public virtual Instruction[] Prepare(MethodBody body) => new Instruction[0];

        public abstract Instruction[] Increment(int probe);

        /// <summary>
        /// Probes push a small method past the runtime's limit for inlining, which a mark undoes. But a
        /// stack trace leaves out every method with that mark. The method has no probes yet.
        /// </summary>
        public virtual bool MarksForInlining(MethodDefinition method, Hazards hazards)
        {
            return method.Body.CodeSize < InlinedBelowBytes && !method.NoInlining && MayLoseFrame(method, hazards) &&
                   method.Body.Instructions.Any(instruction => instruction.OpCode == OpCodes.Ret);
        }

        /// <summary>Adds what the probes need to the module, once all are made.</summary>
        public virtual void Finish()
        {
        }

        /// <summary>Where each probe starts in the written copy, if its host needs to know.</summary>
        public virtual int[] Locate(byte[] copy) => new int[0];

        /// <summary>What returns at once is in no stack trace.</summary>
        protected virtual bool MayLoseFrame(MethodDefinition method, Hazards hazards) => hazards.ReturnsAtOnce(method);
    }
}
