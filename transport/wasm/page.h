/* How functions cross between WebAssembly and the page's script. */
#ifndef TRANSPORT_WASM_PAGE_H
#define TRANSPORT_WASM_PAGE_H

#define BP_FROM_PAGE(name) __attribute__((import_module("blockpipe"), import_name(name)))
#define BP_FOR_PAGE __attribute__((used, visibility("default")))

#endif
