using System;
using System.Globalization;
using System.IO;
using System.Runtime.InteropServices;
using Xunit;

public class Timed
{
    private const int ThreadCpuClock = 3;
    private const int Milliseconds = 4000;

    /// <summary>Writes the thread's CPU time for the best turn, which comes once the JIT has optimised all.</summary>
    [Fact]
    public void RoundTrips()
    {
        Console.SetOut(TextWriter.Null);
        double best = double.MaxValue;
        for (double end = Now() + Milliseconds, start; (start = Now()) < end;)
        {
            JsonApp.Program.Main(["10"]);
            best = Math.Min(best, Now() - start);
        }
        File.WriteAllText(Environment.GetEnvironmentVariable("BEST_TURN"), best.ToString(CultureInfo.InvariantCulture));
    }

    private static double Now()
    {
        var time = new long[2];
        Assert.Equal(0, clock_gettime(ThreadCpuClock, time));
        return time[0] * 1e3 + time[1] / 1e6;
    }

    [DllImport("libc")]
    private static extern int clock_gettime(int clock, [Out] long[] time);
}
