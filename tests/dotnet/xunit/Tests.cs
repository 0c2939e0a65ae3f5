using Xunit;

namespace Shop;

public class Server
{
    public Server() => Cart.Connect();
}

public abstract class AnyCart
{
    [Fact]
    public void Adds() => Assert.Equal(1, Cart.Add(0));
}

public class NewCart : AnyCart, IClassFixture<Server>
{
    private readonly int total = Cart.Open();

    [Fact]
    public void IsEmpty() => Assert.Equal(0, total);
}

public class Checkout
{
    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    public async Task Pays(int total) => Assert.Equal(0, await Cart.Pay(Cart.Add(total)));
}
