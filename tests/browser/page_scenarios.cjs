// Usage: node page_scenarios.cjs SCENARIO ORIGIN [PORTS [VIEW-URL]]
// Drives the demo page. Where a scenario waits for the test, it waits for its input to close.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const { launchBrowser, saveDownload } = require("../support/browser.cjs");

const [scenario, origin, ports, viewUrl] = process.argv.slice(2);

const PATIENCE_MS = 120_000;

const waitForTest = () => once(process.stdin.resume(), "end");

async function openDemo(page, query) {
  await page.goto(`${origin}/demo/?${new URLSearchParams(query)}`);
}

// Asserts that the entries nest, and gives "parent > child" for each pair that was seen.
function nestingOf(measures) {
  const pairs = new Set();
  const open = [];
  for (const measure of measures.reverse()) {
    while (open.length > 0 && measure.start < open.at(-1).start) {
      assert(measure.end <= open.pop().start + 1e-6, `${measure.name} overlaps its neighbour`);
    }
    pairs.add(`${open.at(-1)?.name ?? ""} > ${measure.name}`);
    open.push(measure);
  }
  return pairs;
}

const scenarios = {
  async renderTwoFrames(page) {
    await openDemo(page, { ports, frames: 2 });
    await page.getByText("Finished").waitFor();
    const colours = await page.evaluate(() => {
      const canvas = document.querySelector("canvas");
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return new Set(new Uint32Array(data.buffer)).size;
    });
    assert(colours > 1000, `the picture has only ${colours} colours`);
    await waitForTest();
  },

  async watchInServe(page, browser) {
    await openDemo(page, { ports });
    const view = await browser.newPage();
    view.setDefaultTimeout(PATIENCE_MS);
    await view.goto(viewUrl);
    await view.locator("#peers button", { hasText: "/demo/" }).click();
    await view.locator('#function-rows button[title^="Sphere:distance"]').click();
    const line = view.locator("#source-rows tr", { hasText: "function nearest" });
    await line.locator("+ tr td:first-child", { hasText: /^[1-9]/ }).waitFor();
    const download = view.waitForEvent("download");
    await view.click("#download-label");
    await view.click("#formats button[value=nettrace]");
    assert.equal((await download).suggestedFilename(), "demo.nettrace");
    await (await download).saveAs("page.nettrace");
  },

  // The clock runs fast, so that a second's work spans hours.
  async neverYield(page) {
    await page.goto(`${origin}/package/package.json`);
    await page.evaluate(async (address) => {
      const { createLua } = await import("/package/index.js");
      const lua = await createLua({ ports: address });
      let time = performance.now();
      performance.now = () => (time += 5);
      lua.run("function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end");
      lua.call("fib", 29);
      lua.close();
    }, ports);
    await waitForTest();
  },

  async download(page) {
    await openDemo(page, {});
    const name = await saveDownload(page, () => page.click("#collectBlockCounts"), "page.nettrace");
    assert.match(name, /^block-counts-\d+T\d+\.nettrace$/);
  },

  async recordSamples(page) {
    await openDemo(page, {});
    await saveDownload(page, () => page.getByText("Record samples").click(), "page.nettrace");
  },

  async stayIdle(page) {
    const refused = page.waitForEvent("console", (message) => message.text().includes(ports));
    await page.goto(`${origin}/package/package.json`);
    await page.evaluate(async (address) => {
      const { createLua } = await import("/package/index.js");
      const lua = await createLua({ ports: `${address},nosuspend` });
      lua.run("function never_called() end", "idle.lua");
    }, ports);
    await refused;
    console.log("refused");
    await waitForTest();
  },

  async measures(page, browser) {
    await openDemo(page, {});
    await page.evaluate(() => {
      const measure = performance.measure.bind(performance);
      globalThis.seen = [];
      performance.measure = (name, times) => {
        measure(name, times);
        globalThis.seen.push({ name: name.split(" ")[0], ...times });
      };
    });
    await browser.startTracing(page, { categories: ["blink.user_timing"] });
    await page.check("#measures");
    await page.waitForFunction(() => {
      return globalThis.seen.filter(({ name }) => name === "Sphere:distance").length > 20;
    });
    await page.uncheck("#measures");
    const { traceEvents } = JSON.parse(await browser.stopTracing());
    assert(traceEvents.some(({ name }) => name.startsWith("Sphere:distance")));

    const pairs = [...nestingOf(await page.evaluate(() => globalThis.seen))];
    assert(pairs.includes("raytracer.render_row > trace"), pairs.join("\n"));
    assert(pairs.includes("trace > nearest"), pairs.join("\n"));
    assert(pairs.includes("nearest > Sphere:distance"), pairs.join("\n"));
  },
};

async function main() {
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    const faults = [];
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => faults.push(error.stack));
    await scenarios[scenario](page, browser);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main();
