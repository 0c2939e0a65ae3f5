using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;

namespace TracePeer;

static class Oracle
{
    static bool IsSample(TraceEvent data) =>
        data.ProviderName == "Microsoft-DotNETCore-SampleProfiler" && data.ID == 0;

    static string NameOf(TraceCodeAddress address) =>
        address.Method == null ? "?" : $"{address.ModuleName.ToLowerInvariant()}!{address.FullMethodName}";

    static void Count(Dictionary<string, long> counts, string name) =>
        counts[name] = counts.GetValueOrDefault(name) + 1;

    static object ListOf(Dictionary<string, long> counts) =>
        counts.Select(pair => new { method = pair.Key, samples = pair.Value });

    public static void Summarize(string path)
    {
        long events = 0;
        using var source = new EventPipeEventSource(path);
        source.AllEvents += _ => events++;
        source.Process();

        Dictionary<string, long> exclusive = [], inclusive = [];
        HashSet<int> threads = [];
        long samples = 0;
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path));
        foreach (TraceEvent sample in log.Events.Where(IsSample))
        {
            samples++;
            threads.Add(sample.ThreadID);
            List<string> names = [];
            for (TraceCallStack? frame = sample.CallStack(); frame != null; frame = frame.Caller)
                names.Add(NameOf(frame.CodeAddress));
            if (names.Count > 0)
                Count(exclusive, names[0]);
            foreach (string name in names.Distinct())
                Count(inclusive, name);
        }
        Console.WriteLine(JsonSerializer.Serialize(new
        {
            complete = true,
            event_count = events,
            lost_events = source.EventsLost,
            sample_count = samples,
            sampled_threads = threads.Count,
            samples_with_unresolved_frame = inclusive.GetValueOrDefault("?"),
            top_exclusive = ListOf(exclusive),
            top_inclusive = ListOf(inclusive),
        }));
    }
}
