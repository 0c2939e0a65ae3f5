// The collector that lives in the page: it speaks the diagnostics protocol over `js://` links.

import * as ipc from "./ipc.js";

/** @import { CollectOptions, EventProvider } from "./index.js" */
/** @import { PageLink } from "./page_link.js" */

/** @typedef {"cpu-samples" | "block-counts" | "counters" | "allocations" | "gcdump"} Kind */

const SAMPLES = { providerName: "Microsoft-DotNETCore-SampleProfiler" };
const NAMES = { providerName: "Blockpipe", arguments: "counts=none" }; // with their lines
const RUNTIME = "Microsoft-Windows-DotNETRuntime";
const LONGEST_TIMER_SECONDS = 2 ** 31 / 1000 - 1;

/** @type {Record<Kind, (intervalSeconds: number) => EventProvider[]>} */
const PROVIDERS = {
  "cpu-samples": () => [SAMPLES, NAMES],
  "block-counts": () => [SAMPLES, { providerName: "Blockpipe", arguments: "counts=blocks" }],
  allocations: () => [
    SAMPLES,
    NAMES,
    { providerName: RUNTIME, keywords: [0x800, 0x1] }, // allocations, and the collector's pauses
  ],
  gcdump: () => [{ providerName: RUNTIME, keywords: [0, 0x1980001], logLevel: 5 }],
  counters: (intervalSeconds) => [
    {
      providerName: "System.Diagnostics.Metrics",
      keywords: [0, 2],
      arguments: `SessionId=SHARED;Metrics=System.Runtime;RefreshInterval=${intervalSeconds}`,
    },
  ],
};

/**
 * @param {string} name
 * @returns {name is Kind}
 */
export function isKind(name) {
  return Object.hasOwn(PROVIDERS, name);
}

/**
 * @param {CollectOptions} options
 * @param {"durationSeconds" | "intervalSeconds" | "circularBufferMB"} name
 * @param {number} fallback
 */
function positive(options, name, fallback) {
  const value = options[name] ?? fallback;
  if (typeof value !== "number" || !(value > 0)) {
    throw new RangeError(`${name} must be a number above 0, not ${JSON.stringify(value)}`);
  }
  return value;
}

/**
 * @param {Uint8Array<ArrayBuffer>[]} pieces
 * @param {Kind} kind
 */
function offerDownload(pieces, kind) {
  if (typeof document === "undefined") return;
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob(pieces, { type: "application/octet-stream" }));
  anchor.download = `${kind}-${new Date().toISOString().replace(/\W|\d+Z$/g, "")}.nettrace`;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

export class PageClient {
  /** @type {PageLink[]} */
  #idle = [];
  /** @type {{resolve: (link: PageLink) => void, reject: (error: Error) => void}[]} */
  #waiting = [];
  #closed = false;

  /** @param {PageLink} link a connection that the provider has just opened */
  accept(link) {
    const waiter = this.#waiting.shift();
    if (waiter) waiter.resolve(link);
    else this.#idle = [...this.#idle.filter((idle) => !idle.closed), link];
  }

  close() {
    this.#closed = true;
    for (const { reject } of this.#waiting.splice(0)) reject(new Error("the Lua state was closed"));
  }

  /**
   * @param {Kind} kind
   * @param {CollectOptions} options
   * @param {EventProvider[]} [chosen] in place of the kind's own
   */
  async collect(kind, options = {}, chosen = undefined) {
    const seconds = Math.min(positive(options, "durationSeconds", 60), LONGEST_TIMER_SECONDS);
    const providers = chosen ?? PROVIDERS[kind](positive(options, "intervalSeconds", 1));
    const { link, reply: sessionId } = await this.#command(
      ipc.collectCommand({
        bufferMegabytes: Math.ceil(Math.min(positive(options, "circularBufferMB", 256), 2 ** 20)),
        rundown: kind !== "counters",
        providers: [...providers, ...(options.extraProviders ?? [])],
      }),
    );
    // Stopping fails only if the state was closed meanwhile, and that ends the stream too.
    const stop = () => void this.#command(ipc.stopCommand(sessionId)).catch(() => {});
    const timer = setTimeout(stop, seconds * 1000);
    options.signal?.addEventListener("abort", stop);
    // The heap is listed in the turn that starts the session.
    if (options.signal?.aborted || kind === "gcdump") stop();
    if (options.onStart) queueMicrotask(options.onStart);
    const pieces = await link.readToEnd();
    clearTimeout(timer);
    options.signal?.removeEventListener("abort", stop);
    if (!options.skipDownload) offerDownload(pieces, kind);
    return pieces;
  }

  /** @returns {Promise<PageLink>} */
  #nextLink() {
    return new Promise((resolve, reject) => {
      const link = this.#idle.pop();
      if (this.#closed) reject(new Error("the Lua state was closed"));
      else if (link && !link.closed) resolve(link);
      else this.#waiting.push({ resolve, reject });
    });
  }

  /** @param {Uint8Array} command */
  async #command(command) {
    const link = await this.#nextLink();
    await link.read(ipc.ADVERTISEMENT_BYTES);
    link.write(command);
    const { succeeded, payloadBytes } = ipc.readReplyHeader(await link.read(ipc.HEADER_BYTES));
    const reply = await link.read(payloadBytes);
    if (!succeeded) {
      const code = new DataView(reply.buffer).getUint32(0, true).toString(16);
      throw new Error(`the provider refused the command with error 0x${code}`);
    }
    return { link, reply };
  }
}
