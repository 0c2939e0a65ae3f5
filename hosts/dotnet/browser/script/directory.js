// Reads what rewriter/BrowserApp.cs has put into an assembly, by calling the methods of its class
// Blockpipe.Directory. That needs nothing of the app's managed code, however it was trimmed.

/** @import { DotnetRuntime } from "./types.js" */

const MOST_WORDS = 1 << 16;

export class Directory {
  #dotnet;
  #type;

  /**
   * @param {DotnetRuntime} dotnet
   * @param {string} name an assembly that the runtime has been given
   */
  constructor(dotnet, name) {
    this.#dotnet = dotnet;
    const { Module } = dotnet;
    const assembly = this.#withTexts([name], Module._mono_wasm_assembly_load);
    this.#type =
      assembly &&
      this.#withTexts(["Blockpipe", "Directory"], (space, type) =>
        Module._mono_wasm_assembly_find_class(assembly, space, type),
      );
    if (!this.#type) throw new Error(`${name} has no probes; build the app again`);
  }

  /** @param {"Map" | "Settings" | "Pages" | "Stack"} list */
  words(list) {
    const { Module } = this.#dotnet;
    const method = this.#withTexts([list], (name) =>
      Module._mono_wasm_assembly_find_method(this.#type, name, 1),
    );
    const answer = Module._malloc(4 * MOST_WORDS);
    Module._mono_wasm_invoke_jsexport(method, answer);
    const heap = this.#dotnet.localHeapViewI32().subarray(answer >>> 2);
    const words = Array.from(heap.subarray(1, 1 + heap[0]), (word) => word >>> 0);
    Module._free(answer);
    return words;
  }

  /** @param {"Map" | "Settings"} name */
  bytes(name) {
    const [address, size] = this.words(name);
    return this.#dotnet.localHeapViewU8().slice(address, address + size);
  }

  /**
   * @param {string[]} texts
   * @param {(...addresses: number[]) => number} use
   */
  #withTexts(texts, use) {
    const addresses = texts.map((text) => {
      const bytes = new TextEncoder().encode(`${text}\0`);
      const address = this.#dotnet.Module._malloc(bytes.length) >>> 0;
      this.#dotnet.localHeapViewU8().set(bytes, address);
      return address;
    });
    const result = use(...addresses);
    addresses.forEach((address) => this.#dotnet.Module._free(address));
    return result;
  }
}
