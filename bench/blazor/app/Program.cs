using System.Runtime.InteropServices.JavaScript;

[assembly: System.Runtime.Versioning.SupportedOSPlatform("browser")]

public static partial class Program
{
    public static void Main()
    {
    }

    /// <summary>Gives a checksum. The seed chooses the input, so that training and measuring differ.</summary>
    [JSExport]
    public static int Run(int seed, int rounds) => Workload.Run(new Random(seed), rounds);

    public static string Words(Random random, int count)
    {
        string[] words = ["amber", "bridge", "cañón", "delta", "\"east\"", "fjord", "grün", "harbour", "x<y", "42"];
        return string.Join(' ', Enumerable.Range(0, count).Select(_ => words[random.Next(words.Length)]));
    }
}
