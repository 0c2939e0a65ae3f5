// Threads that sleep briefly under random stacks, so that most stacks are sampled once or twice.
// Usage: THREADS BYTES TRACE. It runs until the trace that the runtime is writing has that size.
using System.Runtime.CompilerServices;

static class Sleepers
{
    const int LeastDepth = 5;
    const int MostDepth = 25;

    static volatile bool done;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Parse(int depth) => Descend(depth) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Route(int depth) => Descend(depth) + 2;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Query(int depth) => Descend(depth) + 3;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Render(int depth) => Descend(depth) + 4;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Descend(int depth)
    {
        if (depth == 0)
        {
            Thread.Sleep(Random.Shared.Next(1, 4));
            return 0;
        }
        return Random.Shared.Next(4) switch
        {
            0 => Parse(depth - 1),
            1 => Route(depth - 1),
            2 => Query(depth - 1),
            _ => Render(depth - 1),
        };
    }

    static void Work()
    {
        while (!done)
            Descend(Random.Shared.Next(LeastDepth, MostDepth + 1));
    }

    static void Main(string[] arguments)
    {
        List<Thread> threads = [.. Enumerable.Range(0, int.Parse(arguments[0])).Select(_ => new Thread(Work))];
        threads.ForEach(thread => thread.Start());
        while (new FileInfo(arguments[2]).Length < long.Parse(arguments[1]))
            Thread.Sleep(200);
        done = true;
        threads.ForEach(thread => thread.Join());
    }
}
