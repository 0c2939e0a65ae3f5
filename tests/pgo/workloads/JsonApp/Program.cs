// Writes orders as JSON and reads them back, as objects and as a tree. Usage: JsonApp [ROUNDS]
using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace JsonApp
{
    public enum Status { Open, Paid, Shipped }

    public class Line
    {
        public string Article { get; set; }
        public int Quantity { get; set; }
        public double Price { get; set; }
    }

    public class Order
    {
        public long Id { get; set; }
        public string Customer { get; set; }
        public Status Status { get; set; }
        public bool? Urgent { get; set; }
        public List<Line> Lines { get; set; }
        public Dictionary<string, string> Notes { get; set; }
    }

    public static class Program
    {
        private static Order MakeOrder(int id)
        {
            return new Order
            {
                Id = id,
                Customer = "Customer \"" + id % 17 + "\"\n",
                Status = (Status)(id % 3),
                Urgent = id % 5 == 0 ? true : null,
                Lines = Enumerable.Range(0, id % 4 + 1)
                    .Select(i => new Line { Article = "A-" + i, Quantity = i + id, Price = i * 0.25 })
                    .ToList(),
                Notes = new Dictionary<string, string> { ["gate"] = "north " + id },
            };
        }

        public static void Main(string[] arguments)
        {
            int rounds = arguments.Length > 0 ? int.Parse(arguments[0]) : 5;
            List<Order> orders = Enumerable.Range(0, 40).Select(MakeOrder).ToList();
            long quantity = 0;
            string text = "";
            for (int round = 0; round < rounds; round++)
            {
                text = JsonConvert.SerializeObject(orders, round % 2 == 0 ? Formatting.None : Formatting.Indented);
                orders = JsonConvert.DeserializeObject<List<Order>>(text);
                foreach (JToken order in JArray.Parse(text))
                    quantity += order["Lines"].Sum(line => line.Value<int>("Quantity"));
            }
            Console.WriteLine("{0} orders, {1} characters, quantity {2}", orders.Count, text.Length, quantity);
            Console.WriteLine(JsonConvert.SerializeObject(orders[7]));
        }
    }
}
