using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace TracePeer;

// Throws known numbers of exceptions and waits for a lock, and prints how long it waited.
static class Troubles
{
    static readonly object Ledger = new();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Refuse() => throw new InvalidOperationException();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Misread() => throw new FormatException();

    static void Survive(Action action, int times)
    {
        for (int time = 0; time < times; time++)
        {
            try
            {
                action();
            }
            catch (SystemException)
            {
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static TimeSpan Queue()
    {
        long start = Stopwatch.GetTimestamp();
        lock (Ledger)
            return Stopwatch.GetElapsedTime(start);
    }

    public static void Run()
    {
        Survive(Refuse, 100);
        Survive(Misread, 30);
        TimeSpan waited = default;
        var waiter = new Thread(() => waited = Queue());
        lock (Ledger)
        {
            waiter.Start();
            while ((waiter.ThreadState & System.Threading.ThreadState.WaitSleepJoin) == 0)
                Thread.Sleep(1);
            Thread.Sleep(300);
        }
        waiter.Join();
        Console.WriteLine($"{{\"waited_ns\":{waited.Ticks * 100}}}");
    }
}
