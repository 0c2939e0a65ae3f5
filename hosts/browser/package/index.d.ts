/** What crosses between JavaScript and Lua. Tables are copied: a sequence is an array. */
export type LuaValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | LuaValue[]
  | { [key: string]: LuaValue };

/** `undefined` becomes nil, and a Uint8Array a string of those bytes. */
export type LuaArgument = LuaValue | undefined | Uint8Array;

export interface LuaOptions {
  /**
   * Where the profiler connects, in the syntax of DOTNET_DiagnosticPorts:
   * `ws://127.0.0.1:8088/diagnostics,nosuspend`. Without `nosuspend`, createLua() waits until a
   * collector resumes it or a time limit passes. `js://cpu-samples`, `js://block-counts`,
   * `js://counters`, `js://allocations` and `js://gcdump` start that collection before any Lua
   * code runs.
   */
  ports?: string;
  /** The options of a collection that `ports` starts. */
  startup?: CollectOptions;
  /** Take each line of Lua's standard output and error. The default is the console. */
  print?: (line: string) => void;
  printError?: (line: string) => void;
  /** The module's bytes or address, if it is not served beside this script. */
  wasm?: BufferSource | URL | string;
}

export interface EventProvider {
  providerName: string;
  /** The high and the low 32 bits. */
  keywords?: [number, number];
  logLevel?: number;
  arguments?: string | null;
}

export interface CollectOptions {
  /** The default is 60. */
  durationSeconds?: number;
  /** How often collectMetrics() reads the gauges. The default is 1. */
  intervalSeconds?: number;
  /** Do not offer the trace as a download. */
  skipDownload?: boolean;
  /** The default is 256; the provider applies a cap of its own. */
  circularBufferMB?: number;
  extraProviders?: EventProvider[];
  /** Ends the collection early; the promise still resolves to a whole trace. */
  signal?: AbortSignal;
  /** Called once it is recording. Lua code that runs before is not in the trace. */
  onStart?: () => void;
}

export interface MeasureOptions {
  /** A glob over function names and file paths. The default is everything. */
  filter?: string;
  /** About how far apart the recorded calls are. The default is 1. */
  intervalMilliseconds?: number;
}

/** A Lua 5.4 state with the standard libraries. A Lua error is thrown as a LuaError. */
export interface Lua {
  /** Runs source text and gives its results. `name` is the file name in errors and profiles. */
  run(source: string, name?: string): LuaValue[];
  /** Calls a global function and gives its results. */
  call(name: string, ...parameters: LuaArgument[]): LuaValue[];
  /** Makes a JavaScript function a global of Lua. What it throws becomes a Lua error. */
  define(name: string, implementation: (...parameters: LuaValue[]) => LuaArgument | void): void;
  /** Adds a file, in memory, for `require`, `dofile` and `io.open`. */
  writeFile(path: string, content: string | Uint8Array): void;
  /** Reads such a file, for instance one that `blockpipe.record` wrote. */
  readFile(path: string): Uint8Array;

  /** These resolve to pieces that, joined together, are a .nettrace file. */
  collectCpuSamples(options?: CollectOptions): Promise<Uint8Array[]>;
  /** Exact counts of every block, and samples too. */
  collectBlockCounts(options?: CollectOptions): Promise<Uint8Array[]>;
  collectMetrics(options?: CollectOptions): Promise<Uint8Array[]>;
  /** Who allocates and what stays alive, the collector's pauses, and samples too. */
  collectAllocations(options?: CollectOptions): Promise<Uint8Array[]>;
  /** A snapshot of the heap, taken at once, for `blockpipe heap` or `dotnet-gcdump convert`. */
  collectGcDump(options?: CollectOptions): Promise<Uint8Array[]>;
  /** The collection that a `js://` port started, if any. */
  readonly startupTrace: Promise<Uint8Array[]> | null;

  /** Reports Lua's calls with performance.measure(), for the browser's Performance tab. */
  startMeasures(options?: MeasureOptions): void;
  stopMeasures(): void;

  /** Ends every session properly and frees the state. */
  close(): void;
}

export class LuaError extends Error {}

export function createLua(options?: LuaOptions): Promise<Lua>;
