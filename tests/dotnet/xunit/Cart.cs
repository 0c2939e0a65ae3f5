// peer_coverage.c names lines of this file.
namespace Shop;

public static class Cart
{
    public static int Open() => 0;

    public static int Add(int total) => total + 1;

    public static async Task<int> Pay(int total)
    {
        if (await Task.Run(() => total > 0))
            total = 0;
        return total;
    }

    public static int Connect() => 1;
}
