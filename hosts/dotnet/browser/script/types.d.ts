// What the provider's module exports, and what is used of .NET's. Pointers are numbers.

import type { Provider } from "../../../browser/package/native.js";

export interface Native extends Provider {
  _page_open(
    ports: number,
    version: number,
    counts: number,
    onlyCovers: boolean,
    hasStack: boolean,
    assemblyCount: number,
  ): number;
  _page_add_assembly(number: number, map: number, size: number, path: number): number;
  _page_pump(): number;
  _page_close(): void;
  _page_hang_up(): void;
  _page_reconnect(): void;
  _page_enter(): void;
  _page_leave(): void;
  _page_poll(): number;
}

export interface DotnetRuntime {
  Module: {
    _malloc(size: number): number;
    _free(memory: number): void;
    addFunction(implementation: () => void, signature: string): number;
    _mono_wasm_assembly_load(name: number): number;
    _mono_wasm_assembly_find_class(assembly: number, space: number, name: number): number;
    _mono_wasm_assembly_find_method(type: number, name: number, parameterCount: number): number;
    _mono_wasm_invoke_jsexport(method: number, argument: number): void;
  };
  INTERNAL: { loadLazyAssembly(name: string): Promise<boolean> };
  runtimeBuildInfo: { productVersion: string };
  getConfig(): { mainAssemblyName: string; resources?: { lazyAssembly?: { virtualPath: string }[] } };
  localHeapViewU8(): Uint8Array;
  localHeapViewI32(): Int32Array;
}
