// Usage: node --no-liftoff compare.mjs BUILD-FOLDER PROGRAM.lua...
// Prints each mode's CPU time as a ratio to plain Lua: the best of several interleaved runs.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import path from "node:path";

const RUNS = 9;
const RUN_MILLISECONDS = 100;
const SIZE_AIM = 80_000;
const [folder, ...programs] = process.argv.slice(2);
const modes = [
  { name: "plain again", from: "baseline" }, // shows the noise
  { name: "detached", from: "package", ceiling: 1.05 },
  { name: "samples", from: "package", ports: "js://cpu-samples", ceiling: 1.1 },
  { name: "blocks and samples", from: "package", ports: "js://block-counts", ceiling: 1.4 },
];

async function start({ from, ports }, program) {
  const { createLua } = await import(path.resolve(folder, from, "index.js"));
  const lua = await createLua({ ports, startup: { skipDownload: true, durationSeconds: 3600 } });
  lua.writeFile("program.lua", readFileSync(program));
  lua.run("run = dofile 'program.lua'");
  return lua;
}

// The pause lets the pump and the in-page client do their part, which is measured too.
async function cpuMilliseconds(lua, rounds) {
  const before = process.cpuUsage();
  lua.call("run", rounds);
  await new Promise((resolve) => setTimeout(resolve));
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}

async function whatArrived(lua) {
  lua.close();
  if (!lua.startupTrace) return { samples: 0, blocks: 0 };
  writeFileSync("run.nettrace", Buffer.concat(await lua.startupTrace));
  const report = JSON.parse(execFileSync("blockpipe", ["report", "--json", "run.nettrace"]));
  const blocks = report.functions.flatMap((entry) => entry.blocks ?? []);
  return { samples: report.sample_count, blocks: blocks.reduce((sum, b) => sum + b.count, 0) };
}

async function measure(program) {
  const states = [];
  for (const mode of [{ from: "baseline" }, ...modes]) states.push(await start(mode, program));
  let rounds = 1;
  while ((await cpuMilliseconds(states[0], rounds)) < RUN_MILLISECONDS) rounds *= 2;
  const best = states.map(() => Infinity);
  for (let run = 0; run < RUNS; run++) {
    for (const [index, lua] of states.entries()) {
      best[index] = Math.min(best[index], await cpuMilliseconds(lua, rounds));
    }
  }
  const results = [];
  for (const [index, lua] of states.entries()) {
    results.push({ ratio: best[index] / best[0], ...(await whatArrived(lua)) });
  }
  return results.slice(1);
}

const results = [];
for (const program of programs) results.push(await measure(program));

const row = (name, cells) =>
  console.log(name.padEnd(20) + cells.map((c) => c.padStart(12)).join(""));
const names = programs.map((program) => path.basename(program, ".lua"));
row("CPU / plain Lua", [...names, "geomean", "ceiling", "samples", "blocks"]);
for (const [index, { name, ceiling }] of modes.entries()) {
  const column = results.map((result) => result[index]);
  const mean = column.reduce((product, { ratio }) => product * ratio, 1) ** (1 / column.length);
  const total = (key) => String(column.reduce((sum, result) => sum + result[key], 0));
  const ratios = [...column.map(({ ratio }) => ratio), mean].map((ratio) => ratio.toFixed(2));
  row(name, [...ratios, ceiling?.toFixed(2) ?? "", total("samples"), total("blocks")]);
  if (mean > ceiling) process.exitCode = 1;
}

const [plain, profiled] = ["baseline", "package"].map(
  (from) => statSync(path.join(folder, from, "native.wasm")).size,
);
console.log(`module: ${profiled} bytes, ${profiled - plain} more than plain Lua (aim ${SIZE_AIM})`);
