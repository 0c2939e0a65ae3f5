// Connects the stack that rewriter/ShadowStack.cs keeps to the provider's sampler.

/** @import { Directory } from "./directory.js" */
/** @import { DotnetRuntime, Native } from "./types.js" */

const CAPACITY = 4096;

export class Sampler {
  #dotnet;
  #native;
  #depth;
  #countdown;
  #frames;
  #isInside = false;

  /**
   * @param {DotnetRuntime} dotnet
   * @param {Native} native
   * @param {Directory} home
   */
  constructor(dotnet, native, home) {
    this.#dotnet = dotnet;
    this.#native = native;
    const [depth, countdown, frames, poll] = home.words("Stack").map((address) => address >>> 2);
    this.#depth = depth;
    this.#countdown = countdown;
    this.#frames = dotnet.Module._malloc(4 * CAPACITY) >>> 0;
    const heap = dotnet.localHeapViewI32();
    heap[frames] = this.#frames;
    heap[poll] = dotnet.Module.addFunction(() => this.#poll(), "v");
    heap[depth] = heap[countdown] = 0;
  }

  /**
   * Gives the depth.
   * @param {number} target in the provider's memory
   */
  copyStack(target) {
    const depth = this.#dotnet.localHeapViewI32()[this.#depth];
    const end = this.#frames + 4 * Math.min(depth, CAPACITY);
    this.#native.HEAPU8.set(this.#dotnet.localHeapViewU8().subarray(this.#frames, end), target);
    return depth;
  }

  /** A microtask runs as soon as the managed code, and whatever called it, have returned. */
  #poll() {
    if (!this.#isInside) {
      this.#isInside = true;
      this.#native._page_enter();
      queueMicrotask(() => this.#leave());
    }
    const countdown = this.#native._page_poll();
    this.#dotnet.localHeapViewI32()[this.#countdown] = countdown;
  }

  /** An exception that code without probes caught has left frames behind. */
  #leave() {
    this.#isInside = false;
    const heap = this.#dotnet.localHeapViewI32();
    heap[this.#depth] = heap[this.#countdown] = 0;
    this.#native._page_leave();
  }
}
