// A .NET program for the collector to attach to.
//   spin [WORD]   prints "ready" and works until its input ends. After a line of input it works in
//                 precompiled code that it has not used before.
//   count N       calls Classify N times, prints the sum and exits with status 7.
//   serve N       calls Classify N times, prints "ready", and exits in order on SIGINT or SIGTERM.
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Workload;

static class Program
{
    static volatile bool late;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Classify(int number)
    {
        if (number % 4 == 0)
            return 1;
        return 2;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Crunch()
    {
        long sum = 0;
        for (int number = 0; number < 200_000; number++)
            sum += Classify(number);
        Thread.Sleep(1);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void CrunchLate()
    {
        BigInteger.Pow(7, 20_000).ToString();
        Thread.Sleep(1);
    }

    static void Work()
    {
        Crunch();
        Console.WriteLine("ready");
        while (!late)
            Crunch();
        while (true)
            CrunchLate();
    }

    static long Count(int count)
    {
        long sum = 0;
        for (int number = 0; number < count; number++)
            sum += Classify(number);
        return sum;
    }

    static void Serve(int count)
    {
        var stopped = new ManualResetEventSlim();
        void Stop(PosixSignalContext context)
        {
            context.Cancel = true;
            stopped.Set();
        }
        using var interrupt = PosixSignalRegistration.Create(PosixSignal.SIGINT, Stop);
        using var termination = PosixSignalRegistration.Create(PosixSignal.SIGTERM, Stop);
        Count(count);
        Console.WriteLine("ready");
        stopped.Wait();
    }

    static int Main(string[] arguments)
    {
        if (arguments[0] == "serve")
        {
            Serve(int.Parse(arguments[1]));
            return 0;
        }
        if (arguments[0] == "count")
        {
            Console.WriteLine(Count(int.Parse(arguments[1])));
            return 7;
        }
        new Thread(Work) { IsBackground = true }.Start();
        while (Console.ReadLine() != null)
            late = true;
        return 0;
    }
}
