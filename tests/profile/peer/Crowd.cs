using System.Runtime.CompilerServices;

namespace TracePeer;

// Like a server: each request takes one of many routes through the code, computes, and waits.
static class Crowd
{
    const int Routes = 20_000;

    interface IStep
    {
        long Take(ulong route, int depth);
    }

    // Each pair of value types is compiled apart, so these are methods of their own.
    sealed class Step<TFirst, TSecond> : IStep where TFirst : struct where TSecond : struct
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public long Take(ulong route, int depth) => Descend(route, depth) + depth;
    }

    static readonly Type[] Kinds =
    [
        typeof(byte), typeof(sbyte), typeof(short), typeof(ushort), typeof(int), typeof(uint),
        typeof(long), typeof(ulong), typeof(float), typeof(double), typeof(char), typeof(bool),
        typeof(decimal), typeof(Guid), typeof(DateTime), typeof(TimeSpan),
    ];

    static readonly IStep[] Steps =
    [
        .. from first in Kinds
           from second in Kinds
           select (IStep)Activator.CreateInstance(typeof(Step<,>).MakeGenericType(first, second))!,
    ];

    static volatile bool done;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Descend(ulong route, int depth)
    {
        route = route * 6364136223846793005 + 1442695040888963407;
        return depth > 0 ? Steps[route >> 56].Take(route, depth - 1) : Serve(route);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Serve(ulong route)
    {
        var words = Enumerable.Range(0, 50).Select(number => (route % (ulong)(number + 7)).ToString());
        long size = string.Join(',', words.Order()).Length;
        Thread.Sleep(5 + (int)(route >> 58));
        return size;
    }

    static void Work(int seed)
    {
        var random = new Random(seed);
        while (!done)
        {
            int route = (int)(Routes * Math.Pow(random.NextDouble(), 3));
            Descend((ulong)route, route % 499 == 1 ? 120 : 2 + route % 12);
        }
    }

    public static void Run(int threadCount, long bytes, string trace)
    {
        var threads = Enumerable.Range(0, threadCount).Select(seed => new Thread(() => Work(seed))).ToList();
        threads.ForEach(thread => thread.Start());
        while (new FileInfo(trace).Length < bytes)
            Thread.Sleep(20);
        done = true;
        threads.ForEach(thread => thread.Join());
    }
}
