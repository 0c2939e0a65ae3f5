using System.Text.Json;
using System.Text.Json.Serialization;

public enum Status { Open, Paid, Shipped }

public record Line(string Article, int Quantity, double Price);

public class Order
{
    public long Id { get; set; }
    public string Customer { get; set; } = "";
    public Status Status { get; set; }
    public DateTime Placed { get; set; }
    public bool? Urgent { get; set; }
    public List<Line> Lines { get; set; } = [];
    public Dictionary<string, int> Stock { get; set; } = [];
}

[JsonSerializable(typeof(List<Order>))]
public partial class Orders : JsonSerializerContext;

/// <summary>Round trips through source-generated System.Text.Json.</summary>
public static class Workload
{
    public static int Run(Random random, int rounds)
    {
        List<Order> orders = [.. Enumerable.Range(0, 100).Select(_ => MakeOrder(random))];
        int checksum = 0;
        for (int round = 0; round < rounds; round++)
        {
            string text = JsonSerializer.Serialize(orders, Orders.Default.ListOrder);
            orders = JsonSerializer.Deserialize(text, Orders.Default.ListOrder)!;
            checksum += text.Length + orders[round % orders.Count].Lines.Count;
        }
        return checksum;
    }

    private static Order MakeOrder(Random random) => new()
    {
        Id = random.NextInt64(1L << 40),
        Customer = Program.Words(random, random.Next(1, 6)),
        Status = (Status)random.Next(3),
        Placed = new DateTime(2020, 1, 1).AddMinutes(random.Next(2_000_000)),
        Urgent = random.Next(4) == 0 ? true : null,
        Lines = [.. Enumerable.Range(0, random.Next(1, 6)).Select(
            _ => new Line(Program.Words(random, 2), random.Next(100), random.Next(100_000) / 100.0))],
        Stock = Enumerable.Range(0, random.Next(3)).ToDictionary(shelf => "shelf " + shelf, _ => random.Next(1000)),
    };
}
