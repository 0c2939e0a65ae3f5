// The provider's module, and what it is told about .NET's assemblies.

import { withCopy } from "../../../browser/package/memory.js";
import { Platform } from "../../../browser/package/platform.js";
import { Directory } from "./directory.js";
import { Sampler } from "./sampler.js";

/** @import { DotnetRuntime, Native } from "./types.js" */

const COUNT_MODES = ["none", "calls", "blocks"];
const RECONNECT_MILLISECONDS = 3000;
const PAGE_COUNTERS = 256; // as in rewriter/FieldProbes.cs

/** @param {string} file such as "Reports.wasm" */
const assemblyIn = (file) => file.replace(/\.(wasm|dll)$/, "");

/** @param {Record<string, (...parameters: number[]) => unknown>} blockpipe */
async function loadNative(blockpipe) {
  const response = await fetch(new URL("provider.wasm", import.meta.url));
  if (!response.ok) throw new Error(`cannot load ${response.url}: HTTP status ${response.status}`);
  const module = await WebAssembly.compile(await response.arrayBuffer());
  const { default: instantiate } = await import(new URL("provider.js", import.meta.url).href);
  /** @type {Promise<Native>} */
  const loading = new Promise((resolve, reject) => {
    instantiate({
      /** @type {(imports: WebAssembly.Imports, receive: (made: unknown) => void) => object} */
      instantiateWasm(imports, receive) {
        WebAssembly.instantiate(module, { ...imports, blockpipe }).then(receive).catch(reject);
        return {};
      },
    }).then(resolve, reject);
  });
  return loading;
}

export class Profiler {
  #platform = new Platform();
  client = this.#platform.client;
  #dotnet;
  #native = /** @type {Native} */ ({});
  /** @type {Sampler | undefined} */
  #sampler;
  /** @type {number[][]} for each assembly, where each page of its counters starts and ends */
  #pages = [];
  #isCounting = false;
  #settings;
  #counterBytes;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #reconnection;

  /** @param {DotnetRuntime} dotnet */
  constructor(dotnet) {
    this.#dotnet = dotnet;
    const main = new Directory(dotnet, assemblyIn(dotnet.getConfig().mainAssemblyName));
    const lines = new TextDecoder().decode(main.bytes("Settings")).split("\n");
    const [target, counts, stackHome, originals, ...assemblies] = lines;
    this.#settings = { counts, stackHome, originals, assemblies };
    /** The value of the build's property. */
    this.target = target;
    /** Whether its probes set flags, and do not count. */
    this.onlyCovers = counts === "covered";
    this.#counterBytes = this.onlyCovers ? 1 : 8;
  }

  /**
   * Resolves once the app may start.
   * @param {string} ports
   */
  async open(ports) {
    const { counts, stackHome, assemblies } = this.#settings;
    const { onlyCovers } = this;
    const native = await loadNative({
      ...this.#platform.imports(),
      copyCounters: (number, table) => this.#copyCounters(number, table),
      copyStack: (frames) => this.#sampler?.copyStack(frames) ?? 0,
    });
    this.#native = this.#platform.native = native;
    const hasStack = stackHome !== "";
    const mode = COUNT_MODES.indexOf(onlyCovers ? "blocks" : counts);
    const status = withCopy(native, ports, (portsText) =>
      withCopy(native, this.#dotnet.runtimeBuildInfo.productVersion, (version) =>
        native._page_open(portsText, version, mode, onlyCovers, hasStack, assemblies.length),
      ),
    );
    if (status < 0) throw new Error(`the provider failed to start, with error ${-status}`);
    this.#addAssemblies();
    if (stackHome) {
      this.#sampler = new Sampler(this.#dotnet, native, new Directory(this.#dotnet, stackHome));
    }
    await this.#platform.start(() => native._page_pump());
  }

  /** Until this call every counter reads 0, so a session that has begun gets the start-up too. */
  startCounting() {
    this.#isCounting = true;
  }

  close() {
    this.#platform.close(() => this.#native._page_close());
  }

  /** Ends the sessions now, and connects again later if the page is still there. */
  hangUp() {
    this.#platform.flush(() => this.#native._page_hang_up());
    clearTimeout(this.#reconnection);
    this.#reconnection = setTimeout(() => this.#native._page_reconnect(), RECONNECT_MILLISECONDS);
  }

  #addAssemblies() {
    const { INTERNAL } = this.#dotnet;
    const lazy = this.#dotnet.getConfig().resources?.lazyAssembly ?? [];
    const awaited = new Set(lazy.map(({ virtualPath }) => assemblyIn(virtualPath)));
    for (const name of this.#settings.assemblies) {
      if (!awaited.has(name)) this.#add(name);
    }
    const load = INTERNAL.loadLazyAssembly;
    INTERNAL.loadLazyAssembly = async (file) => {
      const isNew = await load(file);
      const name = assemblyIn(file);
      if (isNew && this.#settings.assemblies.includes(name)) this.#add(name);
      return isNew;
    };
  }

  /** @param {string} name */
  #add(name) {
    const native = this.#native;
    const number = this.#settings.assemblies.indexOf(name);
    const directory = new Directory(this.#dotnet, name);
    const map = directory.bytes("Map");
    const copy = native._malloc(map.length) >>> 0;
    native.HEAPU8.set(map, copy);
    const probeCount = withCopy(native, `${this.#settings.originals}/${name}.dll`, (path) =>
      native._page_add_assembly(number, copy, map.length, path),
    );
    if (probeCount < 0) throw new Error(`${name} cannot be counted, with error ${-probeCount}`);
    const pages = directory.words("Pages");
    for (let page = 0; page < pages.length; page += 2) {
      pages[page + 1] += this.#counterBytes;
      const counters = Math.min(PAGE_COUNTERS, probeCount - (page / 2) * PAGE_COUNTERS);
      if (pages[page + 1] - pages[page] !== counters * this.#counterBytes) {
        throw new Error("this runtime lays static fields out in an unknown way");
      }
    }
    this.#pages[number] = pages;
  }

  /**
   * @param {number} number
   * @param {number} table in the provider's memory
   */
  #copyCounters(number, table) {
    const heap = this.#dotnet.localHeapViewU8();
    const pages = this.#isCounting ? (this.#pages[number] ?? []) : [];
    for (let page = 0; page < pages.length; page += 2) {
      const counters = heap.subarray(pages[page], pages[page + 1]);
      this.#native.HEAPU8.set(counters, table + (page / 2) * PAGE_COUNTERS * this.#counterBytes);
      if (this.onlyCovers) counters.fill(0);
    }
    return pages.length > 0;
  }
}
