// Runs Lua code and functions from JavaScript, and the other way round.

import { withCopy } from "./memory.js";
import { LuaStack } from "./values.js";

/** @import { Lua } from "./index.js" */
/** @import { Native } from "./native.js" */

const NIL = 0;

export class LuaError extends Error {
  name = "LuaError";
}

export class Interpreter {
  #native;
  /** @type {Parameters<Lua["define"]>[1][]} */
  #functions = [];
  /** The main state, then the coroutine of each call from Lua that is under way. */
  #states;

  /**
   * @param {Native} native
   * @param {number} state
   */
  constructor(native, state) {
    this.#native = native;
    this.#states = [state];
  }

  /** Whether Lua code is further up the stack. */
  get isRunning() {
    return this.#states.length > 1;
  }

  /** @type {Lua["run"]} */
  run(source, name = "chunk") {
    const native = this.#native;
    return this.#onStack((state, stack) => {
      const base = stack.top;
      const status = withCopy(native, source, (text, size) =>
        withCopy(native, `@${name}`, (label) =>
          native._luaL_loadbufferx(state, text, size, label, 0),
        ),
      );
      return results(status || native._page_call(state, 0), stack, base);
    });
  }

  /** @type {Lua["call"]} */
  call(name, ...parameters) {
    return this.#onStack((state, stack) => {
      this.#native._page_push_globals(state);
      const base = stack.top;
      stack.push(name);
      if (this.#native._lua_rawget(state, -2) === NIL) {
        throw new LuaError(`there is no global function named ${name}`);
      }
      for (const parameter of parameters) stack.push(parameter);
      return results(this.#native._page_call(state, parameters.length), stack, base);
    });
  }

  /** @type {Lua["define"]} */
  define(name, implementation) {
    this.#onStack((state, stack) => {
      this.#native._page_push_globals(state);
      stack.push(name);
      this.#native._page_push_function(state, this.#functions.push(implementation) - 1);
      this.#native._lua_rawset(state, -3);
    });
  }

  /**
   * Answers a call from Lua: see page_call_function().
   * @param {number} state
   * @param {number} id
   */
  callFunction(state, id) {
    const stack = new LuaStack(this.#native, state);
    this.#states.push(state);
    try {
      stack.push(this.#functions[id](...stack.readAbove(0)));
      return true;
    } catch (error) {
      stack.top = 0;
      stack.push(error instanceof Error ? error.message : String(error));
      return false;
    } finally {
      this.#states.pop();
    }
  }

  /**
   * @template Result
   * @param {(state: number, stack: LuaStack) => Result} use
   */
  #onStack(use) {
    const state = this.#states[this.#states.length - 1];
    const stack = new LuaStack(this.#native, state);
    const top = stack.top;
    try {
      stack.makeRoom();
      return use(state, stack);
    } finally {
      stack.top = top;
    }
  }
}

/**
 * @param {number} status
 * @param {LuaStack} stack
 * @param {number} base
 */
function results(status, stack, base) {
  const values = stack.readAbove(base);
  if (status !== 0) throw new LuaError(String(values[0]));
  return values;
}
