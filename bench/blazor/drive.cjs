// Runs the benchmark's app, or the Blazor example, in Chromium. Each FOLDER is the wwwroot of one build.
// Usage: node drive.cjs train FOLDER TRACE    records a build that has Blockpipe=download
//        node drive.cjs time FOLDER...        prints each build's milliseconds for one round
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const { launchChromium } = require("../../tests/support/chromium.cjs");

const SERVER = path.join(__dirname, "../../hosts/browser/demo/server.js");
const [TRAINING_SEED, MEASURED_SEED] = [1, 2];
const WARM_UP_ROUNDS = 30;
const TURNS = 15;
const TURN_MILLISECONDS = 100;

async function open(browser, folder) {
  const server = spawn(process.execPath, [SERVER, folder], { stdio: ["ignore", "pipe", "inherit"] });
  const [address] = await once(server.stdout, "data");
  const page = await browser.newPage();
  page.setDefaultTimeout(0);
  const failure = once(page, "pageerror").then(([error]) => Promise.reject(error));
  try {
    await page.goto(`${address}`.trim());
    await Promise.race([page.waitForFunction(() => window.run ?? document.querySelector("#sync")), failure]);
  } finally {
    server.kill();
  }
  return page;
}

function run(page, seed, rounds) {
  return page.evaluate(
    async ([ownSeed, ownRounds]) => {
      // Blazor handles a click and renders before the next task.
      const click = async () => {
        document.querySelector("#sync").click();
        await new Promise((resolve) => setTimeout(resolve));
        return document.querySelector("#status").textContent.match(/^Sent (\S+)/)[1];
      };
      const start = performance.now();
      const checksum = window.run ? window.run(ownSeed, ownRounds) : await click();
      return { checksum, milliseconds: (performance.now() - start) / (window.run ? ownRounds : 1) };
    },
    [seed, rounds],
  );
}

async function train(browser, folder, trace) {
  const page = await open(browser, folder);
  await run(page, TRAINING_SEED, 5);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#blockpipe-save")]);
  await download.saveAs(trace);
}

// The builds take turns, and the best turn counts, so that other load on the machine matters little.
async function time(browser, ...folders) {
  const builds = [];
  for (const folder of folders) {
    const page = await open(browser, folder);
    const { checksum } = await run(page, MEASURED_SEED, WARM_UP_ROUNDS);
    if (checksum !== (builds[0]?.checksum ?? checksum)) throw new Error(`${folder} computes otherwise`);
    builds.push({ page, checksum, best: Infinity });
  }
  for (let turn = 0; turn < TURNS; turn++) {
    for (const build of builds) {
      const rounds = Math.max(5, Math.ceil(TURN_MILLISECONDS / build.best));
      build.best = Math.min(build.best, (await run(build.page, MEASURED_SEED, rounds)).milliseconds);
    }
  }
  for (const { best } of builds) console.log(best.toFixed(3));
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
