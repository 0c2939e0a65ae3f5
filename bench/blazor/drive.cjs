// Runs the benchmark's app, or the Blazor example, in Chromium. A FOLDER is one build's wwwroot.
// Usage: node drive.cjs train FOLDER TRACE    records a build that has Blockpipe=download
//        node drive.cjs time FOLDER...        prints each build's CPU milliseconds for one round
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const { launchChromium } = require("../../tests/support/chromium.cjs");

const SERVER = path.join(__dirname, "../../hosts/browser/demo/server.js");
const [TRAINING_SEED, MEASURED_SEED] = [1, 2];
const ROUNDS = 10;
const TURNS = 15;

async function open(browser, folder) {
  const server = spawn(process.execPath, [SERVER, folder]);
  const [address] = await once(server.stdout, "data");
  const page = await browser.newPage();
  page.setDefaultTimeout(0);
  const failure = once(page, "pageerror").then(([error]) => Promise.reject(error));
  try {
    await page.goto(`${address}`.trim());
    const start = page.waitForFunction(() => window.run ?? document.querySelector("#sync"));
    await Promise.race([start, failure]);
  } finally {
    server.kill();
  }
  return page;
}

// In the page. Blazor handles a click and renders before the next task.
async function work([seed, rounds]) {
  if (window.run) return { rounds, checksum: window.run(seed, rounds) };
  document.querySelector("#sync").click();
  await new Promise((resolve) => setTimeout(resolve));
  return { rounds: 1, checksum: document.querySelector("#status").textContent.split(" ")[1] };
}

async function train(browser, folder, trace) {
  const page = await open(browser, folder);
  await page.evaluate(work, [TRAINING_SEED, 5]);
  const download = page.waitForEvent("download");
  await page.click("#blockpipe-save");
  await (await download).saveAs(trace);
}

async function threadMilliseconds(devTools) {
  const { metrics } = await devTools.send("Performance.getMetrics");
  return 1000 * metrics.find(({ name }) => name === "ThreadTime").value;
}

// The builds take turns, so that a change in the machine's load touches them alike. The best turn
// comes once the interpreter and the browser have optimised what they will.
async function time(browser, ...folders) {
  const builds = [];
  for (const folder of folders) {
    const page = await open(browser, folder);
    const devTools = await page.context().newCDPSession(page);
    await devTools.send("Performance.enable", { timeDomain: "threadTicks" });
    builds.push({ folder, page, devTools, times: [] });
  }
  let expected;
  for (let turn = 0; turn < TURNS; turn++) {
    for (const { folder, page, devTools, times } of builds) {
      const start = await threadMilliseconds(devTools);
      const { rounds, checksum } = await page.evaluate(work, [MEASURED_SEED, ROUNDS]);
      times.push(((await threadMilliseconds(devTools)) - start) / rounds);
      if (checksum !== (expected ??= checksum)) throw new Error(`${folder} computes otherwise`);
    }
  }
  for (const { times } of builds) console.log(Math.min(...times).toFixed(3));
}

async function main([command, ...operands]) {
  const browser = await launchChromium();
  try {
    await { train, time }[command](browser, ...operands);
  } finally {
    await browser.close();
  }
}

main(process.argv.slice(2));
