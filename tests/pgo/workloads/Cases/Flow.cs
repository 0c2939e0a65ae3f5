// Control flow whose counts can be worked out by hand.
using System;
using System.Runtime.CompilerServices;

namespace Cases
{
    public static class Flow
    {
        private static int total;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static void Left() => total += 1;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static void Right() => total += 2;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static int Choose(bool left)
        {
            if (left)
                Left();
            else
                Right();
            return total;
        }

        public static int Branch(int lefts, int rights)
        {
            for (int i = 0; i < lefts + rights; i++)
                Choose(i < lefts);
            return total;
        }

        public static int Magnitude(int value)
        {
            if (value < 0)
                return -value; // the negative branch
            return value;
        }

        // Its first instruction is a loop head.
        private static int CountDown(int from)
        {
            do
                from--;
            while (from > 0);
            return from;
        }

        private static int Filtered(int value)
        {
            try
            {
                if (value % 2 == 1)
                    throw new ArgumentException(value.ToString());
            }
            catch (ArgumentException failure) when (failure.Message == "3")
            {
                return 100;
            }
            finally
            {
                total++;
            }
            return 1;
        }

        public static int NeverCalled(int value) => value > 0 ? 1 : 2;

        public static int Run()
        {
            int sum = CountDown(10) + CountDown(5);
            for (int i = 0; i < 6; i++)
            {
                try
                {
                    sum += Filtered(i);
                }
                catch (ArgumentException)
                {
                    sum += 1000;
                }
            }
            return sum;
        }
    }
}
