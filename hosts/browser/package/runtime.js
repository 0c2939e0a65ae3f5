// One instance of the WebAssembly module: its imports, its Lua state and the driving of its pump.

import { Links } from "./links.js";
import { loadNative } from "./load.js";
import { Interpreter } from "./lua.js";
import { readText, withCopy } from "./memory.js";
import { PageClient } from "./page_client.js";

/** @import { LuaOptions } from "./index.js" */
/** @import { Native } from "./native.js" */

export class Runtime {
  client = new PageClient();
  #links = new Links(
    () => this.#native,
    this.client,
    () => this.#wake(),
  );
  #native = /** @type {Native} */ ({});
  /** @type {Interpreter | null} */
  #interpreter = null;
  #state = 0;
  #isAwake = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #afterPump = () => {};

  /**
   * @param {LuaOptions} options
   * @param {string} ports
   */
  async open(options, ports) {
    const native = await loadNative(options, { ...this.#links.imports(), ...this.#imports() });
    this.#native = native;
    this.#state = withCopy(native, ports, (text) => native._page_open(text));
    if (this.#state === 0) throw new RangeError("there is not enough memory for a Lua state");
    this.#interpreter = new Interpreter(native, this.#state);
    this.#wake();
    await new Promise((resolve) => {
      this.#afterPump = () => native._page_is_suspended() || resolve(undefined);
    });
    this.#afterPump = () => {};
  }

  get interpreter() {
    if (!this.#interpreter) throw new Error("the Lua state was closed");
    return this.#interpreter;
  }

  get files() {
    return this.#native.FS;
  }

  /**
   * @param {boolean} on
   * @param {import("./index.js").MeasureOptions} options
   */
  setMeasures(on, { filter = "", intervalMilliseconds = 1 } = {}) {
    if (!this.#interpreter) throw new Error("the Lua state was closed");
    if (!(intervalMilliseconds >= 0)) throw new RangeError("intervalMilliseconds is below 0");
    const status = withCopy(this.#native, filter, (text) =>
      this.#native._page_set_measures(this.#state, on, text, intervalMilliseconds),
    );
    if (status < 0) throw new RangeError("there is not enough memory to keep the calls");
  }

  close() {
    if (!this.#interpreter) return;
    if (this.#interpreter.isRunning) throw new Error("Lua is running: close it after it returns");
    this.#links.flushing = true;
    this.#native._page_close(this.#state);
    this.#interpreter = null;
    clearTimeout(this.#timer);
    this.client.close();
  }

  /** @returns {Record<string, (...parameters: number[]) => unknown>} */
  #imports() {
    /** @type {(address: number, size: number) => Uint8Array<ArrayBuffer>} */
    const view = (address, size) => this.#native.HEAPU8.subarray(address, address + size);
    return {
      now: () => performance.now(),
      unixTime: () => Date.now(),
      fillRandom: (bytes, size) => crypto.getRandomValues(view(bytes, size)),
      copyLocation: (bytes, size) =>
        new TextEncoder().encodeInto(place(), view(bytes, size)).written,
      wake: () => this.#wake(),
      warn: (_, message) => console.warn(`blockpipe: ${readText(this.#native, message)}`),
      callFunction: (state, id) => this.interpreter.callFunction(state, id),
      measure: (name, start, end) => measure(readText(this.#native, name), start, end),
    };
  }

  #wake() {
    if (this.#isAwake) return;
    this.#isAwake = true;
    this.#pumpAfter(0);
  }

  /** @param {number} milliseconds */
  #pumpAfter(milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#pump(), milliseconds);
    // Under Node.js, an idle state must not keep the process alive.
    if (!this.#isAwake && !this.#native._page_is_suspended()) this.#timer.unref?.();
  }

  #pump() {
    if (!this.#interpreter) return;
    this.#isAwake = false;
    const wait = this.#native._page_pump(this.#state);
    if (!this.#isAwake) this.#pumpAfter(wait);
    this.#afterPump();
  }
}

/** What a collector shows as the command line. The query is left out, since it may hold a token. */
function place() {
  return typeof location === "undefined" ? "node" : location.origin + location.pathname;
}

/**
 * DevTools and observers see an entry as it is made. The page's own buffer would grow for ever.
 * @param {string} name
 * @param {number} start
 * @param {number} end
 */
function measure(name, start, end) {
  performance.measure(name, { start, end });
  performance.clearMeasures(name);
}
