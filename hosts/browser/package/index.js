// The package's entry point. index.d.ts documents it.

import { isKind } from "./page_client.js";
import { Runtime } from "./runtime.js";

/** @import { CollectOptions } from "./index.js" */

export { LuaError } from "./lua.js";

const PAGE_SCHEME = "js://";

/**
 * Takes the `js://` addresses out, since the one in-page client is always connected.
 * @param {string} text
 */
function readPorts(text) {
  const ports = text.split(";").filter(Boolean);
  const [kind, ...others] = ports
    .filter((port) => port.startsWith(PAGE_SCHEME))
    .map((port) => port.slice(PAGE_SCHEME.length).split(",")[0])
    .filter((name) => name !== "ready");
  if (others.length > 0) throw new RangeError("only one js:// address can start a collection");
  if (kind !== undefined && !isKind(kind)) {
    const kinds = "ready, cpu-samples, block-counts, counters, allocations and gcdump";
    throw new RangeError(`js://${kind} is none of ${kinds}`);
  }
  const remote = ports.filter((port) => !port.startsWith(PAGE_SCHEME));
  return { ports: [`${PAGE_SCHEME}ready,nosuspend`, ...remote].join(";"), kind };
}

/**
 * Resolves once the collection is recording.
 * @param {Runtime} runtime
 * @param {import("./page_client.js").Kind} kind
 * @param {CollectOptions} options
 * @returns {Promise<{trace: Promise<Uint8Array[]>}>}
 */
function startCollection(runtime, kind, options = {}) {
  return new Promise((resolve, reject) => {
    const onStart = () => {
      resolve({ trace });
      options.onStart?.();
    };
    const trace = runtime.client.collect(kind, { ...options, onStart });
    trace.catch(reject);
  });
}

/** @type {typeof import("./index.js").createLua} */
export async function createLua(options = {}) {
  const { ports, kind } = readPorts(options.ports ?? "");
  const runtime = new Runtime();
  await runtime.open(options, ports);
  const started = kind ? await startCollection(runtime, kind, options.startup) : null;
  return {
    run: (source, name) => runtime.interpreter.run(source, name),
    call: (name, ...parameters) => runtime.interpreter.call(name, ...parameters),
    define: (name, implementation) => runtime.interpreter.define(name, implementation),
    writeFile(path, content) {
      runtime.files.createPath("/", path.slice(0, path.lastIndexOf("/") + 1), true, true);
      runtime.files.writeFile(path, content);
    },
    readFile: (path) => runtime.files.readFile(path),
    collectCpuSamples: (settings) => runtime.client.collect("cpu-samples", settings),
    collectBlockCounts: (settings) => runtime.client.collect("block-counts", settings),
    collectMetrics: (settings) => runtime.client.collect("counters", settings),
    collectAllocations: (settings) => runtime.client.collect("allocations", settings),
    collectGcDump: (settings) => runtime.client.collect("gcdump", settings),
    startupTrace: started?.trace ?? null,
    startMeasures: (settings) => runtime.setMeasures(true, settings),
    stopMeasures: () => runtime.setMeasures(false, {}),
    close: () => runtime.close(),
  };
}
