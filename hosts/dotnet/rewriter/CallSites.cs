using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Most calls go to methods that the runtime inlines, where a probe would cost more than they do.
    /// A caller's own probes tell how often it enters one and how often that returns. So it calls code
    /// without the probes for those two, and the host adds the caller's counts to them.
    /// </summary>
    internal sealed class CallSites
    {
        private readonly Dictionary<MethodDefinition, ProbedMethod> methods;
        private readonly Dictionary<ProbedMethod, bool> isSettled = new Dictionary<ProbedMethod, bool>();
        private readonly HashSet<ProbedMethod> twinned = new HashSet<ProbedMethod>();
        private readonly HashSet<ModuleDefinition> opened = new HashSet<ModuleDefinition>();
        private readonly List<int[]> ownCredits = new List<int[]>();
        private readonly List<int[]> libraryCredits = new List<int[]>();
        private readonly Callees callees;
        private readonly Hazards hazards;
        private readonly Probes probes;
        private readonly CallSites library;

        /// <summary>Changes the calls of the methods, which have no probes yet. `library` may be null.</summary>
        public CallSites(List<ProbedMethod> methods, Callees callees, Hazards hazards, Probes probes, CallSites library)
        {
            this.methods = methods.ToDictionary(method => method.Definition);
            this.callees = callees;
            this.hazards = hazards;
            this.probes = probes;
            this.library = library;
            methods.ForEach(method => Settle(method));
        }

        /// <summary>Once the probes are in. The core library cannot know which twins the other assemblies will call.</summary>
        public void Finish(ModuleDefinition module, bool isLibrary)
        {
            foreach (ProbedMethod method in methods.Values)
            {
                if (twinned.Contains(method) || (isLibrary && method.CanBeCountedByCallers && method.Definition.IsPublic))
                    Twins.Add(method.Definition, method.CodeLeftToCallers());
            }
            foreach (ModuleDefinition other in opened)
                Emit.WaiveAccessChecks(module, other.Assembly.Name.Name);
        }

        /// <summary>A probe gets all of its own credits before it is credited to another.</summary>
        public void Describe(MapWriter map)
        {
            map.List(Enumerable.Reverse(ownCredits).SelectMany(pair => pair).ToList());
            map.List(libraryCredits.SelectMany(pair => pair).ToList());
        }

        // Callees first, since their own calls decide which probes they have. False inside a recursion.
        private bool Settle(ProbedMethod method)
        {
            if (isSettled.ContainsKey(method))
                return isSettled[method];
            isSettled[method] = false;
            foreach (Block block in method.Blocks)
            {
                foreach (Instruction call in block.Instructions)
                {
                    ProbedMethod callee = CountableCallee(call);
                    if (callee != null)
                        TakeOver(method.Plan, block, call, callee);
                }
            }
            Probe entry = method.IsInlined ? null : method.Plan.DropNeedlessEntryProbe();
            if (entry != null)
                Credit(ownCredits, method.Plan.WaysFromEntry, entry);
            method.OfferProbesToCallers();
            return isSettled[method] = true;
        }

        private ProbedMethod CountableCallee(Instruction call)
        {
            MethodDefinition target = callees.Of(call);
            if (target == null || (call.OpCode == OpCodes.Newobj && !target.DeclaringType.IsValueType))
                return null;
            ProbedMethod callee;
            bool isReady = methods.TryGetValue(target, out callee) ? callee.IsInlined && Settle(callee)
                         : library != null && target.IsPublic && library.methods.TryGetValue(target, out callee);
            if (!isReady || !callee.CanBeCountedByCallers)
                return null;
            return hazards.IsSureToEnter(call) || hazards.ReturnsAtOnce(target) ? callee : null;
        }

        private void TakeOver(ProbePlan caller, Block block, Instruction call, ProbedMethod callee)
        {
            bool isOwn = methods.ContainsKey(callee.Definition);
            List<int[]> credits = isOwn ? ownCredits : libraryCredits;
            int position = block.Instructions.IndexOf(call);
            if (callee.EntryProbe != null)
                Credit(credits, caller.SumAfter(block, hazards.IsSureToEnter(call) ? position - 1 : position), callee.EntryProbe);
            if (callee.ReturnProbe != null)
                Credit(credits, caller.SumAfter(block, position), callee.ReturnProbe);
            bool isReplaced = probes.CanWaiveAccess && Accessors.TryReplace(call, callee.Definition);
            if (isReplaced || !isOwn)
                opened.Add(callee.Definition.Module);
            if (isReplaced)
                return;
            Twins.Redirect(call);
            twinned.Add(callee);
        }

        private void Credit(List<int[]> credits, List<Probe> sum, Probe target)
        {
            credits.AddRange(probes.Use(sum).Select(source => new[] { source, target.Number }));
        }
    }
}
