// One instance of the WebAssembly module, with its Lua state.

import { loadNative } from "./load.js";
import { Interpreter } from "./lua.js";
import { readText, withCopy } from "./memory.js";
import { Platform } from "./platform.js";

/** @import { LuaOptions } from "./index.js" */
/** @import { Native } from "./native.js" */

export class Runtime {
  #platform = new Platform();
  client = this.#platform.client;
  #native = /** @type {Native} */ ({});
  /** @type {Interpreter | null} */
  #interpreter = null;
  #state = 0;

  /**
   * @param {LuaOptions} options
   * @param {string} ports
   */
  async open(options, ports) {
    const native = await loadNative(options, { ...this.#platform.imports(), ...this.#imports() });
    this.#native = this.#platform.native = native;
    this.#state = withCopy(native, ports, (text) => native._page_open(text));
    if (this.#state === 0) throw new RangeError("there is not enough memory for a Lua state");
    this.#interpreter = new Interpreter(native, this.#state);
    await this.#platform.start(() => native._page_pump(this.#state));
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
    this.#platform.close(() => this.#native._page_close(this.#state));
    this.#interpreter = null;
  }

  /** @returns {Record<string, (...parameters: number[]) => unknown>} */
  #imports() {
    return {
      callFunction: (state, id) => this.interpreter.callFunction(state, id),
      measure: (name, start, end) => measure(readText(this.#native, name), start, end),
    };
  }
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
