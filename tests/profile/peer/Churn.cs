using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace TracePeer;

static class Churn
{
    public static void Pause() => Thread.Sleep(25);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunGenerated(int round)
    {
        var method = new DynamicMethod($"Round{round}", typeof(int), [typeof(Action)], typeof(Churn));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Callvirt, typeof(Action).GetMethod(nameof(Action.Invoke))!);
        code.Emit(OpCodes.Ldc_I4, round);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<Action, int>>()(Pause);
    }

    public static void Run(int rounds)
    {
        for (int round = 0; round < rounds; round++)
        {
            RunGenerated(round);
            for (int pass = 0; pass < 3; pass++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }
}
