// Moves bytes and text in and out of the module's memory.

/** @import { Provider } from "./native.js" */

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/**
 * Lends `use` a copy of the content, followed by a NUL.
 * @template Result
 * @param {Provider} native
 * @param {string | Uint8Array} content
 * @param {(address: number, size: number) => Result} use
 */
export function withCopy(native, content, use) {
  const bytes = typeof content === "string" ? encoder.encode(content) : content;
  const address = native._malloc(bytes.length + 1) >>> 0;
  if (address === 0) throw new RangeError("WebAssembly's memory is full");
  try {
    native.HEAPU8.set(bytes, address);
    native.HEAPU8[address + bytes.length] = 0;
    return use(address, bytes.length);
  } finally {
    native._free(address);
  }
}

/**
 * @param {Provider} native
 * @param {number} address
 * @param {number} [size] left out, the text ends at a NUL
 */
export function readText(native, address, size = native.HEAPU8.indexOf(0, address) - address) {
  return decoder.decode(native.HEAPU8.subarray(address, address + size));
}
