using System.Text.Json;
using System.Text.Json.Serialization;

namespace Shop;

public record Line(string Article, int Quantity, double Price);

public record Order(string Customer, List<Line> Lines)
{
    public static Order Sample(int number)
    {
        var lines = new List<Line>();
        for (int i = 0; i <= number % 4; i++)
            lines.Add(new Line($"Article {i}", 1 + (number + i) % 12, 2.5 * (i + 1)));
        return new Order($"Customer {number % 17}", lines);
    }

    public static List<Order> ThroughJson(List<Order> orders)
    {
        string text = JsonSerializer.Serialize(orders, OrderJson.Default.ListOrder);
        return JsonSerializer.Deserialize(text, OrderJson.Default.ListOrder) ?? [];
    }

    public double Total()
    {
        double total = 0;
        foreach (Line line in Lines)
        {
            if (line.Quantity >= 10)
                total += 0.9 * line.Quantity * line.Price;
            else
                total += line.Quantity * line.Price;
        }
        return total;
    }
}

[JsonSerializable(typeof(List<Order>))]
public partial class OrderJson : JsonSerializerContext;
