// The .NET side of the reader's tests and benchmark.
//   summarize TRACE            prints what TraceEvent finds in a trace, as JSON
//   crowd THREADS BYTES TRACE  works on many threads until the trace of it has that size
//   churn ROUNDS               runs generated methods whose memory is used again for later ones
//   troubles                   throws exceptions and waits for a lock
using TracePeer;

switch (args[0])
{
    case "summarize":
        Oracle.Summarize(args[1]);
        break;
    case "crowd":
        Crowd.Run(int.Parse(args[1]), long.Parse(args[2]), args[3]);
        break;
    case "churn":
        Churn.Run(int.Parse(args[1]));
        break;
    case "troubles":
        Troubles.Run();
        break;
    default:
        throw new ArgumentException($"unknown mode {args[0]}");
}
