using System.Runtime.CompilerServices;

namespace Store;

// Says on which lines it waits, as the compiler numbers them.
internal static class Shop
{
    private static async Task Main()
    {
        await Fetch();
        Console.WriteLine(Enumerable.Range(0, 100).Sum(number => Price(number)) + Price("all"));
    }

    private static async Task Fetch()
    {
        Wait();
        await Task.Yield();
        Wait();
    }

    private static int Price(int number)
    {
        if (number % 4 == 0)
        {
            return 1;
        }
        return 2;
    }

    private static int Price(string name) => name.Length;

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void Wait([CallerLineNumber] int line = 0)
    {
        Console.WriteLine($"waits on line {line}.");
        Console.ReadLine();
    }
}
