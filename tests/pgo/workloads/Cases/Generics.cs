// Every kind of instantiation and signature that a profile has to name.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Cases
{
    public enum Colour { Red, Green }

    public struct Point { public int X; }

    public struct Pair<TLeft, TRight>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Size(bool twice) => twice ? 2 : 1;
    }

    public class Box<T>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public T Keep(T value, bool clear) => clear ? default : value;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Convert<TOther>(TOther other, bool flag) => flag ? 3 : 4;

        public class Lid
        {
            [MethodImpl(MethodImplOptions.NoInlining)]
            public int Open(bool wide) => wide ? 5 : 6;
        }
    }

    public static class Generics
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        private static T Pick<T>(bool first, T left, T right) => first ? left : right;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static unsafe int Awkward(int[,] grid, ref Point point, in long size, byte* bytes,
                                          List<Pair<int, string>>[] lists, Dictionary<int, int>.Enumerator walk,
                                          Environment.SpecialFolder folder) => grid == null ? 7 : 8;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static int Größe(bool groß) => groß ? 9 : 10;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static int Overload(int value) => value > 0 ? 11 : 12;

        [MethodImpl(MethodImplOptions.NoInlining)]
        private static int Overload(string value) => value == null ? 13 : 14;

        public static unsafe int Run()
        {
            var point = new Point { X = 1 };
            return Pick(true, 1, 2) + Pick(false, "a", "bb").Length + Pick(true, new int[1], null).Length +
                   Pick(true, point, point).X + (int)Pick(false, Colour.Red, Colour.Green) +
                   Pick(true, new Pair<long, object>(), default).Size(true) +
                   Pick(true, TimeSpan.Zero, TimeSpan.Zero).Days +
                   new Box<string>().Keep("ccc", false).Length + (int)new Box<double>().Keep(2, false) +
                   new Box<byte>().Convert("", true) + new Box<object>().Convert(point, false) +
                   new Box<int>.Lid().Open(true) + Awkward(null, ref point, 0, null, null, default, 0) +
                   Größe(true) + Overload(1);
        }
    }
}
