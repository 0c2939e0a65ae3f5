// An ASP.NET server with an endpoint that computes, one that blocks and one in native code. It
// prints its address, and for each line of input the nanoseconds that each has taken so far: first
// of wall time, then of CPU time.
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Service;

static class Program
{
    const int BufferBytes = 16 << 20;
    static readonly IntPtr buffer = Marshal.AllocHGlobal(BufferBytes);
    static readonly long[] spent = new long[6];

    [DllImport("libc", EntryPoint = "memfrob")]
    static extern IntPtr Scramble(IntPtr bytes, nuint size);

    [DllImport("libc", EntryPoint = "clock_gettime")]
    static extern int ReadClock(int clock, [Out] long[] secondsAndNanoseconds);

    static long ThreadCpuNanoseconds()
    {
        const int ThreadCpuClock = 3;
        var time = new long[2];
        _ = ReadClock(ThreadCpuClock, time);
        return time[0] * 1_000_000_000 + time[1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Compute()
    {
        long sum = 0;
        for (long number = 1; number < 25_000_000; number++)
            sum += sum % number + 1;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Block()
    {
        Thread.Sleep(200);
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Native()
    {
        long start = ThreadCpuNanoseconds();
        while (ThreadCpuNanoseconds() - start < 150_000_000)
            Scramble(buffer, BufferBytes);
        return 0;
    }

    static long Timed(int endpoint, Func<long> work)
    {
        long start = Stopwatch.GetTimestamp();
        long cpuStart = ThreadCpuNanoseconds();
        long result = work();
        Interlocked.Add(ref spent[3 + endpoint], ThreadCpuNanoseconds() - cpuStart);
        Interlocked.Add(ref spent[endpoint], (long)Stopwatch.GetElapsedTime(start).TotalNanoseconds);
        return result;
    }

    static void Main()
    {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.MapGet("/compute", () => Timed(0, Compute));
        app.MapGet("/block", () => Timed(1, Block));
        app.MapGet("/native", () => Timed(2, Native));
        app.Start();
        Console.WriteLine($"{app.Urls.First()} ready");
        while (Console.ReadLine() != null)
            Console.WriteLine($"spent {string.Join(' ', spent)} done");
    }
}
