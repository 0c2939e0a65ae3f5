// Fetches and starts the WebAssembly module.

import instantiate from "./native.js";

/** @import { LuaOptions } from "./index.js" */

/** @param {NonNullable<LuaOptions["wasm"]>} wasm */
async function bytesOf(wasm) {
  if (typeof wasm !== "string" && !(wasm instanceof URL)) return wasm;
  if (String(wasm).startsWith("file:") && typeof process !== "undefined") {
    const name = "node:fs/promises"; // in a variable, so that bundlers leave it alone
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ name);
    return files.readFile(new URL(wasm));
  }
  const response = await fetch(wasm);
  if (!response.ok) throw new Error(`cannot load ${wasm}: HTTP status ${response.status}`);
  return response.arrayBuffer();
}

/**
 * @param {LuaOptions} options
 * @param {WebAssembly.ModuleImports} blockpipe what the C code imports
 */
export async function loadNative(options, blockpipe) {
  const wasm = options.wasm ?? new URL("native.wasm", import.meta.url);
  const module = await WebAssembly.compile(await bytesOf(wasm));
  /** @type {Promise<import("./native.js").Native>} */
  const loading = new Promise((resolve, reject) => {
    instantiate({
      print: options.print,
      printErr: options.printError,
      instantiateWasm(imports, receive) {
        WebAssembly.instantiate(module, { ...imports, blockpipe }).then(receive, reject);
        return {};
      },
    }).then(resolve, reject);
  });
  return loading;
}
