// The initializer that .NET calls before the app's Main, in a build with the property Blockpipe.

import { Profiler } from "./profiler.js";

/** @import { DotnetRuntime } from "./types.js" */

const DEFAULT_COLLECTOR = "ws://127.0.0.1:8088/diagnostics";

/** @param {Profiler} profiler */
const whatTheBuildHas = ({ onlyCovers }) => [
  { providerName: "Microsoft-DotNETCore-SampleProfiler" },
  { providerName: "Blockpipe", arguments: onlyCovers ? "counts=covered" : "" },
];

/** @param {() => Promise<unknown>} save */
function addButton(save) {
  const button = document.createElement("button");
  button.id = "blockpipe-save";
  button.textContent = "Save profile";
  button.style.cssText = "position: fixed; right: 8px; bottom: 8px; z-index: 2147483647";
  button.onclick = () => save().finally(() => button.remove());
  document.documentElement.append(button);
}

/**
 * Resolves once it is recording.
 * @param {Profiler} profiler
 */
function recordForDownload(profiler) {
  return new Promise((onStart, fail) => {
    const stopping = new AbortController();
    const trace = profiler.client.collect(
      "block-counts",
      { durationSeconds: Infinity, signal: stopping.signal, onStart: () => onStart(undefined) },
      whatTheBuildHas(profiler),
    );
    trace.catch(fail);
    const save = () => {
      stopping.abort();
      return trace;
    };
    Object.assign(globalThis, { blockpipe: { save } });
    if (typeof document !== "undefined") addButton(save);
  });
}

/**
 * Firefox closes a page's WebSockets as soon as it starts to load another, before "pagehide".
 * @param {Profiler} profiler
 */
function endWithPage(profiler) {
  globalThis.addEventListener?.("pagehide", ({ persisted }) => persisted || profiler.close());
  if (globalThis.navigator?.userAgent.includes("Firefox/")) {
    addEventListener("beforeunload", () => profiler.hangUp());
  }
}

/** @param {Profiler} profiler */
async function start(profiler) {
  if (profiler.target === "download") {
    await profiler.open("js://ready,nosuspend");
    await recordForDownload(profiler);
  } else {
    await profiler.open(profiler.target === "true" ? DEFAULT_COLLECTOR : profiler.target);
    endWithPage(profiler);
  }
  profiler.startCounting();
}

/**
 * The app starts whatever becomes of the profiler.
 * @param {DotnetRuntime} dotnet
 */
export async function onRuntimeReady(dotnet) {
  try {
    await start(new Profiler(dotnet));
  } catch (failure) {
    console.warn(`blockpipe: ${failure instanceof Error ? failure.message : failure}`);
  }
}
