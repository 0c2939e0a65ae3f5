/* The providers of events, as .NET calls them, and the numbers that several codecs share. */
#ifndef SCHEMA_EVENT_SOURCES_H
#define SCHEMA_EVENT_SOURCES_H

#define BP_SOURCE_RUNTIME "Microsoft-Windows-DotNETRuntime"
#define BP_SOURCE_RUNDOWN "Microsoft-Windows-DotNETRuntimeRundown"
#define BP_SOURCE_SAMPLES "Microsoft-DotNETCore-SampleProfiler"
#define BP_SOURCE_EVENT_PIPE "Microsoft-DotNETCore-EventPipe"
#define BP_SOURCE_METRICS "System.Diagnostics.Metrics"
#define BP_SOURCE_BLOCKPIPE "Blockpipe"

enum { BP_LEVEL_INFORMATION = 4, BP_LEVEL_VERBOSE = 5 };

/* Of the runtime, and of its rundown. */
enum { BP_KEYWORD_LOADER = 0x8, BP_KEYWORD_JIT = 0x10 };

#endif
