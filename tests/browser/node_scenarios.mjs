// Usage: node node_scenarios.mjs PACKAGE-FOLDER SCENARIO. Traces go to out.nettrace.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";

const [folder, scenario] = process.argv.slice(2);
const { createLua, LuaError } = await import(`${folder}/index.js`);

const FIB = "function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end";
const save = async (trace) => writeFileSync("out.nettrace", Buffer.concat(await trace));

// Collects what happens inside `work`.
async function collect(lua, method, options, work) {
  const stop = new AbortController();
  const onStart = async () => {
    await work();
    stop.abort();
  };
  await save(lua[method]({ ...options, durationSeconds: 1e6, signal: stop.signal, onStart }));
}

// Runs the source with every call measured, and gives the call tree as text: a(b c).
async function callTree(source, filter) {
  let time = 0;
  performance.now = () => ++time;
  const open = [];
  performance.measure = (name, { start, end }) => {
    const children = [];
    while (open.length > 0 && open.at(-1).start >= start) children.unshift(open.pop());
    assert(children.every((child) => child.end <= end));
    assert(open.length === 0 || open.at(-1).end <= start, `${name} overlaps its neighbour`);
    const inner = children.map(({ text }) => text).join(" ");
    open.push({ start, end, text: name.split(" ")[0] + (inner && `(${inner})`) });
  };
  const lua = await createLua();
  lua.run(source, "calls.lua");
  lua.startMeasures({ filter, intervalMilliseconds: 0 });
  lua.call("f_main");
  lua.stopMeasures();
  lua.call("f_main");
  return open.map(({ text }) => text).join(" ");
}

const scenarios = {
  async values() {
    const printed = [];
    const lua = await createLua({ print: (line) => printed.push(line) });
    const values = [null, true, 7, 1.5, 2n ** 62n, "größe 😀\0", [1, [2]], { a: { b: "c" } }];
    lua.run(`function same(...)
      print(select('#', ...), math.type((select(3, ...))))
      return ...
    end`);
    assert.deepEqual(lua.call("same", ...values), values);
    assert.deepEqual(printed, ["8\tinteger"]);
    lua.define("twice", (n) => lua.call("same", 0, 0, 2 * n)[2]);
    assert.deepEqual(lua.run("return coroutine.wrap(function() return twice(21) end)()"), [42]);
    lua.writeFile("lib/answer.lua", "return 42");
    assert.equal(lua.run("return require 'lib.answer'")[0], 42);
  },

  async errors() {
    const lua = await createLua();
    assert.throws(() => lua.run("x = = 1", "bad.lua"), /LuaError: bad.lua:1:/);
    assert.throws(() => lua.run("\nerror('no')", "bad.lua"), /bad.lua:2: no\nstack traceback/);
    assert.throws(() => lua.call("absent"), LuaError);
    assert.throws(() => lua.run("local t = {} t[1] = t return t"), /nests/);
    assert.throws(() => lua.run("local function f() return 1 + f() end f()"), /stack overflow/);
    assert.throws(() => lua.run("local function f() assert(pcall(f)) end f()"), /stack overflow/);
    lua.define("close", () => lua.close());
    assert.match(lua.run("return pcall(close)")[1], /Lua is running/);
    await assert.rejects(lua.collectCpuSamples({ durationSeconds: "ten" }), /durationSeconds/);
    await assert.rejects(createLua({ ports: "js://nonsense" }), /cpu-samples/);
    lua.close();
    assert.throws(() => lua.run("return 1"), /closed/);
    await assert.rejects(lua.collectCpuSamples(), /closed/);
  },

  async startup() {
    const lua = await createLua({ ports: "js://block-counts" });
    lua.run(`${FIB} fib(20)`, "fib.lua");
    lua.close();
    await save(lua.startupTrace);
  },

  async attach() {
    const lua = await createLua();
    lua.run(`${FIB} fib(15)`, "fib.lua");
    await collect(lua, "collectBlockCounts", {}, () => lua.call("fib", 20));
  },

  async idle() {
    const lua = await createLua();
    await save(lua.collectMetrics({ durationSeconds: 1.5, intervalSeconds: 0.2 }));
  },

  async allocations() {
    const lua = await createLua();
    lua.run(`function keep() kept = {} for i = 1, 20 do kept[i] = ("k"):rep(1 << 20) end end
      function drop() for i = 1, 40 do local _ = ("d"):rep(1 << 20) end end`);
    await collect(lua, "collectAllocations", {}, () => lua.run("keep() drop()"));
  },

  async heap() {
    const lua = await createLua();
    const [bytes] = lua.run(`local Point = { __name = "Point" }
      points = {} for i = 1, 30000 do points[i] = setmetatable({ i, tostring(i) }, Point) end
      threads = {} for i = 1, 10 do threads[i] = coroutine.create(print) end
      return collectgarbage("count") * 1024`);
    writeFileSync("count", String(bytes));
    await save(lua.collectGcDump());
  },

  async region() {
    const lua = await createLua();
    lua.run(`${FIB} local _ <close> = require('blockpipe').record('r.nettrace') fib(20)`);
    await save([lua.readFile("r.nettrace")]);
  },

  async coarseClock() {
    const now = performance.now.bind(performance);
    performance.now = () => Math.floor(now());
    const lua = await createLua();
    lua.define("now", () => performance.now());
    lua.run(`${FIB} function spin() local t = now() + 300 repeat fib(16) until now() > t end`);
    await collect(lua, "collectCpuSamples", {}, () => lua.call("spin"));
  },

  // The clock runs fast, so that a second's work spans hours.
  async neverYields() {
    let time = 0;
    performance.now = () => (time += 5);
    const lua = await createLua();
    lua.run(FIB, "fib.lua");
    await collect(lua, "collectBlockCounts", { circularBufferMB: 1 }, () => lua.call("fib", 29));
  },

  async measuresAfterErrors() {
    const source = `function f_fail() error "x" end
      function f_middle() f_fail() end
      function f_after() end
      function f_main() pcall(f_middle) f_after() end`;
    assert.equal(await callTree(source, "f_*"), "f_main(f_middle(f_fail) f_after)");
  },

  async measuresAfterTailCalls() {
    const source = `function f_leaf() end
      function f_second() f_leaf() end
      function f_first() return f_second() end
      function f_main() f_first() f_leaf() end`;
    assert.equal(await callTree(source, "f_*"), "f_main(f_first f_second(f_leaf) f_leaf)");
  },

  async measuresAfterYields() {
    const source = `function f_leaf() end
      function f_pause() coroutine.yield() end
      function f_task() f_pause() f_leaf() end
      function f_main() local task = coroutine.wrap(f_task) task() f_leaf() task() end`;
    assert.equal(
      await callTree(source, "f_*"),
      "f_main(f_task(f_pause) f_leaf f_task(f_pause f_leaf))",
    );
  },

  async measuresWithAFilter() {
    const source = `function f_leaf() end
      function hidden() f_leaf() f_leaf() end
      function f_main() hidden() end`;
    assert.equal(await callTree(source, "f_*"), "f_main(f_leaf f_leaf)");
    assert.equal(await callTree(source), "f_main(hidden(f_leaf f_leaf))");
  },
};

await scenarios[scenario]();
