using System.Collections.Generic;
using System.Linq;
using Mono.Cecil;
using Mono.Cecil.Cil;

namespace Blockpipe.Rewriter
{
    /// <summary>
    /// Passes labels to the host, from a program that needs no reference to us: those that it sets
    /// with <c>SetData("Blockpipe.Label", ...)</c>, and the names of its tests as they begin.
    /// </summary>
    internal sealed class Labels
    {
        private const string DataName = "Blockpipe.Label";
        private const string TestsVariable = "BLOCKPIPE_LABELS";

        private static readonly string[] TestMarks = { "Test", "TestCase", "TestCaseSource", "TestMethod", "DataTestMethod" };
        private static readonly string[] SetUpMarks = { "SetUp", "OneTimeSetUp", "TestInitialize", "ClassInitialize" };
        private static readonly string[] FixtureInterfaces = { "IClassFixture`1", "ICollectionFixture`1" };

        private readonly ModuleDefinition module;
        private readonly TypeSystem types;
        private readonly Probes probes;
        private readonly HashSet<TypeReference> fixtures;
        private MethodDefinition followData;
        private MethodDefinition beginTest;

        public Labels(Original original, Probes probes)
        {
            module = original.Module;
            types = module.TypeSystem;
            this.probes = probes;
            fixtures = new HashSet<TypeReference>(original.Types.SelectMany(type => type.Interfaces)
                .Select(each => each.InterfaceType).OfType<GenericInstanceType>()
                .Where(each => FixtureInterfaces.Contains(each.Name)).Select(each => each.GenericArguments[0]));
        }

        public bool AreSet => beginTest != null;

        public void Add(MethodDefinition method, Weaver weaver)
        {
            bool setsUp = IsMarked(method, SetUpMarks) || (method.Name == ".ctor" && HasTests(method.DeclaringType));
            if (IsTest(method) || setsUp)
                weaver.AtEntry(BeginTest(method, setsUp ? "" : "." + method.Name));
            else if (method.Name == ".ctor" && fixtures.Contains(method.DeclaringType))
                weaver.AtEntry(Emit.Plain(OpCodes.Ldnull, OpCodes.Ldnull).Concat(new[] { CallBeginTest() }));
            if (!method.Body.Instructions.Any(instruction => DataName.Equals(instruction.Operand)))
                return;
            foreach (Instruction call in method.Body.Instructions.Where(SetsData))
            {
                AddMethods();
                weaver.After(call, new[] { Instruction.Create(OpCodes.Call, followData) });
            }
        }

        private static bool IsMarked(MethodDefinition method, string[] marks)
        {
            return method.CustomAttributes.Any(each => marks.Any(mark => each.AttributeType.Name == mark + "Attribute"));
        }

        // xunit's two attributes have many subclasses, which are named after them.
        private static bool IsTest(MethodDefinition method)
        {
            return IsMarked(method, TestMarks) || method.CustomAttributes.Select(each => each.AttributeType.Name).Any(
                name => name.EndsWith("FactAttribute") || name.EndsWith("TheoryAttribute"));
        }

        private static bool HasTests(TypeDefinition type)
        {
            return type != null && (type.Methods.Any(IsTest) || HasTests(type.BaseType?.GetElementType() as TypeDefinition));
        }

        private static bool SetsData(Instruction instruction)
        {
            var target = instruction.Operand as MethodReference;
            return instruction.OpCode.FlowControl == FlowControl.Call && target?.Name == "SetData" &&
                   instruction.Previous?.OpCode != OpCodes.Tail &&
                   (target.DeclaringType.FullName == "System.AppContext" || target.DeclaringType.FullName == "System.AppDomain");
        }

        // An inherited test is named after the class of its object.
        private Instruction[] BeginTest(MethodDefinition method, string suffix)
        {
            bool hasObject = method.HasThis && !method.DeclaringType.IsValueType;
            string name = hasObject ? suffix : method.DeclaringType.FullName.Replace('/', '+') + suffix;
            return new[] {
                Instruction.Create(hasObject ? OpCodes.Ldarg_0 : OpCodes.Ldnull), Instruction.Create(OpCodes.Ldstr, name),
                CallBeginTest()
            };
        }

        private Instruction CallBeginTest()
        {
            AddMethods();
            return Instruction.Create(OpCodes.Call, beginTest);
        }

        private void AddMethods()
        {
            if (AreSet)
                return;
            TypeDefinition owner = Emit.AddClass(module, "Labels", TypeAttributes.NotPublic);
            MethodReference send = probes.AddLabelSender(owner);
            followData = Emit.AddMethod(owner, "FollowData", types.Void, FollowDataCode(send));
            beginTest = Emit.AddMethod(owner, "BeginTest", types.Void, BeginTestCode(send), types.Object, types.String);
        }

        private Instruction[] FollowDataCode(MethodReference send)
        {
            TypeReference domain = Emit.CoreType(module, "System", "AppDomain");
            return new[] {
                Instruction.Create(OpCodes.Call, Emit.StaticMethod(domain, "get_CurrentDomain", domain)),
                Instruction.Create(OpCodes.Ldstr, DataName),
                Instruction.Create(OpCodes.Callvirt, Emit.InstanceMethod(domain, "GetData", types.Object, types.String)),
                Instruction.Create(OpCodes.Isinst, types.String), Instruction.Create(OpCodes.Call, send),
                Instruction.Create(OpCodes.Ret)
            };
        }

        // If tests are to be labelled: send(self == null ? name : self.GetType() + name).
        private Instruction[] BeginTestCode(MethodReference send)
        {
            MethodReference variable = Emit.StaticMethod(
                Emit.CoreType(module, "System", "Environment"), "GetEnvironmentVariable", types.String, types.String);
            MethodReference getType = Emit.InstanceMethod(types.Object, "GetType", Emit.CoreType(module, "System", "Type"));
            MethodReference join = Emit.StaticMethod(types.String, "Concat", types.String, types.Object, types.Object);
            Instruction named = Instruction.Create(OpCodes.Ldarg_1);
            Instruction done = Instruction.Create(OpCodes.Ret);
            return new[] {
                Instruction.Create(OpCodes.Ldstr, TestsVariable), Instruction.Create(OpCodes.Call, variable),
                Instruction.Create(OpCodes.Brfalse, done), Instruction.Create(OpCodes.Ldarg_0),
                Instruction.Create(OpCodes.Brfalse, named), Instruction.Create(OpCodes.Ldarg_0),
                Instruction.Create(OpCodes.Call, getType), Instruction.Create(OpCodes.Ldarg_1),
                Instruction.Create(OpCodes.Call, join), Instruction.Create(OpCodes.Call, send), Instruction.Create(OpCodes.Ret),
                named, Instruction.Create(OpCodes.Call, send), done
            };
        }
    }
}
