// A .NET program for the collector to attach to.
//   spin [WORD]   prints "ready" and works until its input ends. After a line of input it works in
//                 precompiled code that it has not used before.
//   count N       calls Classify N times, prints the sum and exits with status 7.
using System.Numerics;
using System.Runtime.CompilerServices;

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

    static int Main(string[] arguments)
    {
        if (arguments[0] == "count")
        {
            long sum = 0;
            for (int number = 0, count = int.Parse(arguments[1]); number < count; number++)
                sum += Classify(number);
            Console.WriteLine(sum);
            return 7;
        }
        new Thread(Work) { IsBackground = true }.Start();
        while (Console.ReadLine() != null)
            late = true;
        return 0;
    }
}
