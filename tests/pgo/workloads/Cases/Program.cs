// Small programs for the tests, chosen by the first argument.
using System;
using System.IO;
using System.Linq;
using System.Threading;

namespace Cases
{
    public static class Program
    {
        private static volatile bool stopping;

        private static int Tick(int value) => value + 1;

        private static int Threads(int count, int ticks)
        {
            Thread[] threads = Enumerable.Range(0, count).Select(_ => new Thread(() =>
            {
                for (int i = 0; i < ticks;)
                    i = Tick(i);
            })).ToArray();
            Array.ForEach(threads, thread => thread.Start());
            Array.ForEach(threads, thread => thread.Join());
            return count * ticks;
        }

        private static void Fail(int depth)
        {
            if (depth == 0)
                throw new IOException();
            Fail(depth - 1);
            Tick(depth);
        }

        private static long Spin()
        {
            long sum = 0;
            for (int i = 0; i < 300000; i++)
                sum += i % 7;
            return sum;
        }

        private static void Rest(int milliseconds)
        {
            for (int i = 0; i < 2; i++)
                Thread.Sleep(milliseconds);
        }

        // Only the call at depth 2 catches, so it spins with three frames of Recurse on the stack.
        private static void Recurse(int depth)
        {
            try
            {
                if (depth == 5)
                    Fail(3);
                Recurse(depth + 1);
            }
            catch (IOException) when (depth == 2)
            {
            }
            if (depth == 2)
                Spin();
        }

        private static void Work()
        {
            Recurse(0);
            Rest(2);
        }

        private static int ServeUntilInputEnds()
        {
            new Thread(() =>
            {
                Console.ReadLine();
                stopping = true;
            }).Start();
            Console.WriteLine("ready");
            while (!stopping)
                Work();
            return 0;
        }

        private static object Run(string name, int[] numbers)
        {
            switch (name)
            {
                case "generics": return Generics.Run();
                case "flow": return Flow.Run();
                case "branch": return Flow.Branch(numbers[0], numbers[1]);
                case "magnitude": return numbers.Sum(Flow.Magnitude);
                case "threads": return Threads(numbers[0], numbers[1]);
                case "serve": return ServeUntilInputEnds();
                case "location": return typeof(Program).Assembly.Location + " " + AppContext.BaseDirectory;
                case "work":
                    for (int i = 0; i < numbers[0]; i++)
                        Work();
                    return 0;
                case "exit":
                    Flow.Run();
                    Environment.Exit(numbers[0]);
                    return 0;
                default:
                    Flow.Run();
                    throw new ArgumentException("there is no case " + name);
            }
        }

        public static void Main(string[] arguments)
        {
            Console.WriteLine(Run(arguments[0], arguments.Skip(1).Select(int.Parse).ToArray()));
        }
    }
}
