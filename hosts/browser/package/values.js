// Copies values between JavaScript and a Lua stack. Accesses are raw, so no Lua code runs.

import { readText, withCopy } from "./memory.js";

/** @import { LuaArgument, LuaValue } from "./index.js" */
/** @import { Native } from "./native.js" */

const [BOOLEAN, NUMBER, STRING, TABLE] = [1, 3, 4, 5];
const MAX_DEPTH = 64;
const SLOTS_FOR_ONE_VALUE = 4;

export class LuaStack {
  #native;
  #state;

  /**
   * @param {Native} native
   * @param {number} state
   */
  constructor(native, state) {
    this.#native = native;
    this.#state = state;
  }

  get top() {
    return this.#native._lua_gettop(this.#state);
  }

  set top(index) {
    this.#native._lua_settop(this.#state, index);
  }

  /** @param {LuaArgument | void} value */
  push(value, depth = 0) {
    const [native, state] = [this.#native, this.#state];
    this.makeRoom(depth);
    if (value === null || value === undefined) native._lua_pushnil(state);
    else if (typeof value === "boolean") native._lua_pushboolean(state, value);
    else if (typeof value === "bigint") native._lua_pushinteger(state, value);
    else if (typeof value === "number") this.#pushNumber(value);
    else if (typeof value === "string" || value instanceof Uint8Array) {
      withCopy(native, value, (bytes, size) => native._lua_pushlstring(state, bytes, size));
    } else if (typeof value === "object") this.#pushTable(value, depth);
    else throw new TypeError(`a ${typeof value} cannot be passed to Lua`);
  }

  /** @param {number} base the values above this index are read */
  readAbove(base) {
    return Array.from({ length: this.top - base }, (_, offset) => this.#read(base + offset + 1, 0));
  }

  /** Makes sure of enough slots to handle one more value. */
  makeRoom(depth = 0) {
    if (depth > MAX_DEPTH) throw new RangeError(`a table nests more than ${MAX_DEPTH} deep`);
    if (!this.#native._lua_checkstack(this.#state, SLOTS_FOR_ONE_VALUE)) {
      throw new RangeError("Lua's stack is full");
    }
  }

  /** @param {number} value */
  #pushNumber(value) {
    if (Number.isSafeInteger(value)) this.#native._lua_pushinteger(this.#state, BigInt(value));
    else this.#native._lua_pushnumber(this.#state, value);
  }

  /**
   * @param {LuaValue[] | Record<string, LuaValue>} value
   * @param {number} depth
   */
  #pushTable(value, depth) {
    this.#native._lua_createtable(this.#state, 0, 0);
    for (const [key, item] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      this.push(typeof key === "number" ? key + 1 : key);
      this.push(item, depth + 1);
      this.#native._lua_rawset(this.#state, -3);
    }
  }

  /**
   * Functions, coroutines and userdata have no copy, and are read as null.
   * @param {number} index
   * @param {number} depth
   * @returns {LuaValue}
   */
  #read(index, depth) {
    const [native, state] = [this.#native, this.#state];
    switch (native._lua_type(state, index)) {
      case BOOLEAN:
        return native._lua_toboolean(state, index) !== 0;
      case NUMBER:
        return this.#readNumber(index);
      case STRING: {
        const size = Number(native._lua_rawlen(state, index));
        return readText(native, native._lua_tolstring(state, index, 0), size);
      }
      case TABLE:
        return this.#readTable(index, depth);
      default:
        return null;
    }
  }

  /** @param {number} index */
  #readNumber(index) {
    const number = this.#native._lua_tonumberx(this.#state, index, 0);
    return Number.isSafeInteger(number) || !this.#native._lua_isinteger(this.#state, index)
      ? number
      : this.#native._lua_tointegerx(this.#state, index, 0);
  }

  /**
   * @param {number} index
   * @param {number} depth
   * @returns {LuaValue}
   */
  #readTable(index, depth) {
    this.makeRoom(depth);
    const keyIndex = this.top + 1;
    /** @type {[LuaValue, LuaValue][]} */
    const entries = [];
    this.#native._lua_pushnil(this.#state);
    while (this.#native._lua_next(this.#state, index)) {
      entries.push([this.#read(keyIndex, depth + 1), this.#read(keyIndex + 1, depth + 1)]);
      this.top = keyIndex;
    }
    /** @type {(entry: [LuaValue, LuaValue]) => boolean} */
    const isItem = ([key]) =>
      Number.isInteger(key) && Number(key) > 0 && Number(key) <= entries.length;
    if (!entries.every(isItem)) return Object.fromEntries(entries);
    const items = new Array(entries.length);
    for (const [key, value] of entries) items[Number(key) - 1] = value;
    return items;
  }
}
