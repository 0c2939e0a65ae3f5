// Usage: Shop known | background | stalls | server | heap COUNT
using System.Runtime.CompilerServices;

namespace Shop;

sealed class Order(Order? previous)
{
    public readonly Order? Previous = previous;
    public readonly byte[] Receipt = new byte[16];
}

sealed class Visit
{
    public readonly byte[] Body = new byte[20_000];
}

static class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    const int Turns = 3000;

    static readonly List<Visit> visits = [];
    static readonly List<object> kept = [];
    static readonly List<Order> ledgers = [];
    static readonly Lock gate = new();
    static object? sink;

    [MethodImpl(Apart)]
    static void Small()
    {
        for (int i = 0; i < 3000; i++) sink = new object();
    }

    [MethodImpl(Apart)]
    static void Large() => sink = new byte[80_000];

    [MethodImpl(Apart)]
    static void Keep()
    {
        for (int i = 0; i < 60; i++) kept.Add(new byte[1000]);
    }

    static void Known()
    {
        kept.Capacity = 60 * Turns;
        (string Name, Action Run)[] steps = [("Small", Small), ("Large", Large), ("Keep", Keep)];
        var bytes = new long[steps.Length];
        for (int turn = 0; turn < Turns; turn++)
        {
            for (int step = 0; step < steps.Length; step++)
            {
                long before = GC.GetAllocatedBytesForCurrentThread();
                steps[step].Run();
                bytes[step] += GC.GetAllocatedBytesForCurrentThread() - before;
            }
        }
        GC.Collect();
        Console.WriteLine($"{{\"small\":{bytes[0]},\"large\":{bytes[1]},\"keep\":{bytes[2]},"
            + $"\"paused_ns\":{GC.GetTotalPauseDuration().Ticks * 100}}}");
    }

    [MethodImpl(Apart)]
    static void Borrow(object[] ring, int turn)
    {
        for (int i = 0; i < 200; i++)
            ring[(turn * 200 + i) % ring.Length] = new byte[i == 0 && turn % 8 == 0 ? 100_000 : 500];
    }

    static long BackgroundIndex() => GC.GetGCMemoryInfo(GCKind.Background).Index;

    // What is borrowed grows old, and dies while background collections run. No full one blocks.
    static void Background()
    {
        var ring = new object[60_000];
        for (int turn = 0; turn < Turns; turn++)
        {
            Borrow(ring, turn);
            Keep();
            if (turn % 300 == 0) GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        }
        Array.Clear(ring);
        GC.Collect(1);
        GC.Collect(1);
        for (int round = 0; round < 2; round++)
        {
            for (long before = BackgroundIndex(); BackgroundIndex() == before; Thread.Sleep(50))
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        }
        Console.WriteLine(GC.GetTotalMemory(false));
    }

    [MethodImpl(Apart)]
    static void Remember()
    {
        lock (visits) visits.Add(new Visit());
    }

    [MethodImpl(Apart)]
    static string Render() => new('x', 50_000);

    static async Task Serve()
    {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        var app = builder.Build();
        app.Urls.Add("http://127.0.0.1:0");
        app.MapGet("/", () =>
        {
            Remember();
            return Render();
        });
        await app.StartAsync();
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            for (int i = 0; i < 1000; i++) await client.GetStringAsync(app.Urls.First());
            Console.WriteLine("served");
        }
    }

    [MethodImpl(Apart)]
    static void Refuse(int number) =>
        throw (number % 4 == 0 ? new TimeoutException() : new FormatException());

    [MethodImpl(Apart)]
    static long AwaitLock()
    {
        var watch = System.Diagnostics.Stopwatch.StartNew();
        lock (kept) return watch.Elapsed.Ticks * 100;
    }

    [MethodImpl(Apart)]
    static void AwaitGate()
    {
        lock (gate) sink = null;
    }

    // The caller holds what the thread will wait for.
    static void KeepWaiting(Thread waiter, int milliseconds)
    {
        long before = Monitor.LockContentionCount;
        waiter.Start();
        while (Monitor.LockContentionCount == before) Thread.Sleep(1);
        Thread.Sleep(milliseconds);
    }

    // Prints the nanoseconds for which it waited.
    static void Stall()
    {
        for (int number = 0; number < 400; number++)
        {
            try { Refuse(number); }
            catch (SystemException) { sink = number; }
        }
        long waited = 0;
        var waiter = new Thread(() => waited = AwaitLock());
        lock (kept) KeepWaiting(waiter, 400);
        waiter.Join();
        waiter = new Thread(AwaitGate);
        lock (gate) KeepWaiting(waiter, 50);
        waiter.Join();
        Console.WriteLine(waited);
    }

    static void Hold(int count)
    {
        for (int made = 0; made < count; made += 2)
        {
            if (made % 1000 == 0) ledgers.Add(new Order(null));
            else ledgers[^1] = new Order(ledgers[^1]);
        }
        Console.WriteLine("ready");
        Console.ReadLine();
    }

    static async Task Main(string[] arguments)
    {
        if (arguments[0] == "known") Known();
        else if (arguments[0] == "background") Background();
        else if (arguments[0] == "stalls") Stall();
        else if (arguments[0] == "server") await Serve();
        else Hold(int.Parse(arguments[1]));
    }
}
