using System.Collections.Generic;
using System.IO;
using System.Text;

namespace Blockpipe.Rewriter
{
    /// <summary>Writes the words and texts of a map, whose layout common/probe_map.h gives.</summary>
    internal sealed class MapWriter
    {
        private readonly Dictionary<string, int> textOffsets = new Dictionary<string, int>();
        private readonly MemoryStream texts = new MemoryStream();
        private readonly MemoryStream words = new MemoryStream();
        private readonly BinaryWriter writer;

        public MapWriter()
        {
            writer = new BinaryWriter(words);
        }

        public void Number(int value) => writer.Write(value);
        public void Hash(ulong value) => writer.Write(value);
        public void Bytes(byte[] bytes) => writer.Write(bytes);

        public void Text(string text)
        {
            if (!textOffsets.ContainsKey(text))
            {
                textOffsets[text] = (int)texts.Length;
                byte[] bytes = Encoding.UTF8.GetBytes(text + "\0");
                texts.Write(bytes, 0, bytes.Length);
            }
            Number(textOffsets[text]);
        }

        public void List(ICollection<int> numbers)
        {
            Number(numbers.Count);
            foreach (int number in numbers)
                Number(number);
        }

        public byte[] ToArray()
        {
            var map = new MemoryStream();
            WritePart(new BinaryWriter(map), texts.ToArray());
            words.WriteTo(map);
            return map.ToArray();
        }

        /// <summary>Its size, and the bytes in whole words.</summary>
        public static void WritePart(BinaryWriter output, byte[] bytes)
        {
            output.Write(bytes.Length);
            output.Write(bytes);
            output.Write(new byte[-bytes.Length & 3]);
        }
    }
}
