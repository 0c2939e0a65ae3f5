// The script's half of provider/platform_wasm.c: what the provider imports, and the driving of its
// pump from the page's event loop.

import { Links } from "./links.js";
import { readText } from "./memory.js";
import { PageClient } from "./page_client.js";

/** @import { Provider } from "./native.js" */

export class Platform {
  client = new PageClient();
  /** Set it once the module has loaded. */
  native = /** @type {Provider} */ ({});
  #links = new Links(
    () => this.native,
    this.client,
    () => this.#wake(),
  );
  /** @type {(() => number) | null} */
  #takeTurn = null;
  #isAwake = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #afterPump = () => {};

  /** @returns {Record<string, (...parameters: number[]) => unknown>} */
  imports() {
    /** @type {(address: number, size: number) => Uint8Array<ArrayBuffer>} */
    const view = (address, size) => this.native.HEAPU8.subarray(address, address + size);
    return {
      ...this.#links.imports(),
      now: () => performance.now(),
      unixTime: () => Date.now(),
      fillRandom: (bytes, size) => crypto.getRandomValues(view(bytes, size)),
      copyLocation: (bytes, size) =>
        new TextEncoder().encodeInto(place(), view(bytes, size)).written,
      wake: () => this.#wake(),
      warn: (_, message) => console.warn(`blockpipe: ${readText(this.native, message)}`),
    };
  }

  /**
   * Resolves once the program may start.
   * @param {() => number} takeTurn pumps, and gives the milliseconds until it is due again
   */
  async start(takeTurn) {
    this.#takeTurn = takeTurn;
    this.#wake();
    await new Promise((resolve) => {
      this.#afterPump = () => this.native._page_is_suspended() || resolve(undefined);
    });
    this.#afterPump = () => {};
  }

  /** @param {() => void} finish ends the provider's sessions, and cannot wait */
  flush(finish) {
    this.#links.flushing = true;
    finish();
    this.#links.flushing = false;
  }

  /** @param {() => void} finish ends the provider's sessions */
  close(finish) {
    this.flush(finish);
    this.#takeTurn = null;
    clearTimeout(this.#timer);
    this.client.close();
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
    // Under Node.js, an idle provider must not keep the process alive.
    if (!this.#isAwake && !this.native._page_is_suspended()) this.#timer.unref?.();
  }

  #pump() {
    this.#isAwake = false;
    if (!this.#takeTurn) return;
    const wait = this.#takeTurn();
    if (!this.#isAwake) this.#pumpAfter(wait);
    this.#afterPump();
  }
}

/** What a collector shows as the command line. The query is left out, since it may hold a token. */
function place() {
  return typeof location === "undefined" ? "node" : location.origin + location.pathname;
}
