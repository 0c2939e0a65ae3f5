// What the WebAssembly module exports. Pointers are numbers.

/** The part that a module has whichever runtime it serves. */
export interface Provider {
  HEAPU8: Uint8Array<ArrayBuffer>;
  _malloc(size: number): number;
  _free(memory: number): void;

  _bp_page_stream_opened(stream: number): void;
  _bp_page_stream_received(stream: number, bytes: number, size: number): void;
  _bp_page_stream_drained(stream: number): void;
  _bp_page_stream_ended(stream: number, clean: boolean): void;
  _page_is_suspended(): number;
}

export interface Native extends Provider {
  FS: {
    createPath(parent: string, path: string, canRead: boolean, canWrite: boolean): void;
    writeFile(path: string, content: string | Uint8Array): void;
    readFile(path: string): Uint8Array;
  };

  _page_open(ports: number): number;
  _page_close(state: number): void;
  _page_pump(state: number): number;
  _page_call(state: number, parameterCount: number): number;
  _page_push_function(state: number, id: number): void;
  _page_set_measures(state: number, on: boolean, filter: number, intervalMs: number): number;

  _luaL_loadbufferx(state: number, text: number, size: number, name: number, mode: number): number;
  _lua_checkstack(state: number, slots: number): number;
  _lua_createtable(state: number, items: number, fields: number): void;
  _lua_gettop(state: number): number;
  _lua_isinteger(state: number, index: number): number;
  _lua_next(state: number, index: number): number;
  _lua_pushboolean(state: number, value: boolean): void;
  _lua_pushinteger(state: number, value: bigint): void;
  _lua_pushlstring(state: number, bytes: number, size: number): number;
  _lua_pushnil(state: number): void;
  _lua_pushnumber(state: number, value: number): void;
  _lua_rawget(state: number, index: number): number;
  _lua_rawlen(state: number, index: number): bigint;
  _lua_rawset(state: number, index: number): void;
  _lua_settop(state: number, index: number): void;
  _lua_toboolean(state: number, index: number): number;
  _lua_tointegerx(state: number, index: number, valid: number): bigint;
  _lua_tolstring(state: number, index: number, size: number): number;
  _lua_tonumberx(state: number, index: number, valid: number): number;
  _lua_type(state: number, index: number): number;
  _page_push_globals(state: number): void;
}

export default function instantiate(settings: {
  print?: (line: string) => void;
  printErr?: (line: string) => void;
  instantiateWasm(
    imports: WebAssembly.Imports,
    receive: (instance: WebAssembly.Instance) => void,
  ): object;
}): Promise<Native>;
