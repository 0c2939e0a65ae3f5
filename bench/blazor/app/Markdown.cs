using Markdig;

/// <summary>Renders a document with Markdig.</summary>
public static class Workload
{
    private static readonly MarkdownPipeline Pipeline = new MarkdownPipelineBuilder().UseAdvancedExtensions().Build();

    public static int Run(Random random, int rounds)
    {
        string document = string.Join("\n\n", Enumerable.Range(0, 150).Select(_ => MakeBlock(random)));
        return Enumerable.Range(0, rounds).Sum(_ => Markdown.ToHtml(document, Pipeline).Length);
    }

    private static string MakeBlock(Random random)
    {
        string Text() => Program.Words(random, random.Next(2, 12));
        return random.Next(6) switch
        {
            0 => $"## {Text()}",
            1 => $"- {Text()}\n- [ ] {Text()}\n  1. {Text()}",
            2 => $"| {Text()} | {Text()} |\n|---|--:|\n| `{Text()}` | {Text()} |",
            3 => $"```c\n{Text()}\n```",
            4 => $"> {Text()} ~~{Text()}~~",
            _ => $"{Text()} *{Text()}* and **{Text()}**,\n[{Text()}](/page/{random.Next(99)}) {Text()}.",
        };
    }
}
