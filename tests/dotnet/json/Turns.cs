// Runs JsonApp once, or with arguments times it in optimised code, for bench/dotnet.
// Usage: Json [NAME COUNT]    COUNT such programs wait for each other, and each writes NAME.time
using System.Globalization;
using System.Runtime;
using System.Runtime.InteropServices;

public static class Turns
{
    private const int ThreadCpuClock = 3;
    private const int MeasuredSeconds = 12;

    public static void Main(string[] arguments)
    {
        JsonApp.Program.Main(["2"]);
        if (arguments.Length == 0)
            return;
        Console.SetOut(TextWriter.Null);
        WarmUp();
        File.WriteAllText(arguments[0] + ".ready", "");
        while (Directory.GetFiles(".", "*.ready").Length < int.Parse(arguments[1]))
            Thread.Sleep(50);
        File.WriteAllText(arguments[0] + ".time", MeanMilliseconds().ToString(CultureInfo.InvariantCulture));
    }

    // A method is optimised in two steps, each after 30 calls and on another thread.
    private static void WarmUp()
    {
        for (int step = 0; step < 8; step++)
        {
            for (int turn = 0; turn < 15; turn++)
                JsonApp.Program.Main(["2"]);
            for (long compiled = -1; compiled != (compiled = JitInfo.GetCompiledMethodCount());)
                Thread.Sleep(300);
        }
    }

    private static double MeanMilliseconds()
    {
        double start = ThreadMilliseconds();
        int turns = 0;
        for (DateTime end = DateTime.UtcNow.AddSeconds(MeasuredSeconds); DateTime.UtcNow < end; turns++)
            JsonApp.Program.Main(["10"]);
        return (ThreadMilliseconds() - start) / turns;
    }

    private static double ThreadMilliseconds()
    {
        var time = new long[2];
        clock_gettime(ThreadCpuClock, time);
        return time[0] * 1e3 + time[1] / 1e6;
    }

    [DllImport("libc")]
    private static extern int clock_gettime(int clock, [Out] long[] time);
}
