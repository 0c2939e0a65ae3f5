// Drives the pages that peer_flamegraph.c left here.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { launchBrowser } from "../support/browser.cjs";

const browser = await launchBrowser();
const page = await browser.newPage({ viewport: { width: 1000, height: 500 } });
page.setDefaultTimeout(120_000);
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => problems.push(message.text()));
page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));

const open = (name) => page.goto(`file://${process.cwd()}/${name}.html`);
const details = () => page.textContent(".flame-details");
const matches = () => page.textContent(".flame-matches");
const zoomed = () => page.getByText("Reset zoom").isEnabled();

async function press(...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

/** The colour near the right end of a row, or at another share of its width. */
const colour = (row, share = 0.98) =>
  page.evaluate(([y, x]) => {
    const canvas = document.querySelector("canvas");
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -Math.round(x * canvas.width), -y);
    return [...copy.getImageData(0, 0, 1, 1).data];
  }, [row * 20 + 3, share]);

async function showsTheReportsTotals() {
  await open("hostile");
  assert.match(await details(), /^all · total 198 ms/);
  const header = await page.textContent("header");
  assert.match(header, /made <\/title><script>.*3 (sample|event)s of .* lost/s);
  for (const { name, module, total_ns: ns } of JSON.parse(readFileSync("hostile.json")).functions) {
    await page.fill("input", `${module}!${name}`.split("\n")[0]);
    assert.equal(parseFloat((await matches()).replace("Matched ", "")), ns / 1e6, name);
  }
  await page.fill("input", "^(twin|<mod)");
  assert.equal(await matches(), "Matched 57.0 ms (28.8%)");
  await page.fill("input", "([");
  assert.equal(await matches(), "No match");
  await page.selectOption("select", "running");
  assert.match(await details(), /total 185 ms/);
}

async function keepsNamesAsText() {
  await open("hostile");
  await press("ArrowDown", "ArrowDown", ...Array(9).fill("ArrowLeft"));
  assert.match(await details(), /^\\u001b\[31mred/);
  await press("ArrowRight");
  assert.match(await details(), /^<\/script><!--<script><img/);
  await page.hover("canvas", { position: { x: 100, y: 50 } });
  assert.match(await page.textContent(".flame-tip"), /^<\/script>/);
  assert.equal(await page.evaluate(() => window.broken ?? document.images.length), 0);
}

async function zoomsByMouseAndKeys() {
  await open("hostile");
  assert.equal((await colour(4, 0.5))[3], 0);
  await page.click("canvas", { position: { x: 100, y: 50 } });
  assert.ok(await zoomed());
  assert.equal((await colour(4, 0.5))[3], 255, "its callees now fill the width");
  await press("Escape");
  assert.ok(!(await zoomed()));
  await press("/", "s", "e", "m", "i", "Enter", "Enter");
  assert.match(await details(), /^semi;colon 12 · app.lua:5 · total 12.0 ms/);
  assert.ok(await zoomed());
  await page.getByText("Flip").click();
  assert.equal((await colour(0))[3], 255);
  assert.ok((await colour(0))[2] > (await colour(0))[1], "the match, in violet, is now on top");
}

async function followsTheColourScheme() {
  await open("hostile");
  const light = await colour(1);
  await page.emulateMedia({ colorScheme: "dark" });
  for (let frames = 0; frames < 1000 && (await colour(1))[0] === light[0]; frames++) {
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
  }
  assert.ok(light[1] > 140 && (await colour(1))[1] < 130);
  await page.emulateMedia({ colorScheme: "light" });
}

async function keepsItsZoomAcrossUpdates() {
  await open("hostile");
  const source = readFileSync(new URL("../../server/export/flamegraph.js", import.meta.url));
  const frames = ["all", "a", "b"].map((name) => ({ name, module: "m", line: null }));
  await page.addScriptTag({ type: "module", content: `${source}
    document.querySelector("main").replaceChildren();
    window.graph = new FlameGraph(document.querySelector("main"),
      { onSelect: (frame) => (window.selected = frame.name) });` });
  await page.waitForFunction(() => window.graph);
  const show = (frame, ns) => page.evaluate((tree) => window.graph.setData(tree),
    { frames, frame, ns, depth: frame.map((index) => Math.min(index, 1)), omitted_nodes: 0 });
  await show([0, 2], [5, 5]);
  await page.fill("input", "b");
  await page.click("canvas", { position: { x: 100, y: 30 } });
  assert.equal(await page.evaluate(() => window.selected), "b");
  await show([0, 1, 2], [20, 12, 8]);
  assert.ok(await zoomed());
  assert.match(await details(), /^b · m · total 8 ns \(40.0%\)/);
  assert.equal(await matches(), "Matched 8 ns (40.0%)");
}

async function copesWithDepthAndSize() {
  await open("large");
  assert.match(await details(), /total 50.0 s/);
  assert.match(await page.textContent(".flame-keys"), /^\d+ or more narrow boxes/);
  await page.fill("input", "bottom");
  await press("Enter");
  assert.match(await details(), /^bottom · app.lua:2 · total 10.0 s \(20.0%\)/);
  assert.ok(await page.$eval(".flame-scroller", (scroller) => scroller.scrollTop > 99_000));
  assert.ok((await colour(5, 0.1))[3] > 0);
}

async function coloursChanges() {
  await open("diff");
  const [grown, shrunk] = [await colour(2, 0.5), await colour(2)];
  assert.ok(grown[0] > grown[2] + 60 && shrunk[2] > shrunk[0] + 60);
  await press("ArrowDown", "ArrowDown");
  assert.match(await details(), /^grows .* base 10.0 ms \(10.0%\) · new 150 ms \(75.0%\) · \+65.0/);
  await page.selectOption("select", "base");
  await page.fill("input", "goes");
  assert.equal(await matches(), "Matched 10.0 ms (10.0%)");
}

async function saysWhenItIsEmpty() {
  await open("empty");
  assert.ok(await page.getByText("No samples").isVisible());
}

const checks = [showsTheReportsTotals, keepsNamesAsText, zoomsByMouseAndKeys,
  keepsItsZoomAcrossUpdates, copesWithDepthAndSize, coloursChanges, saysWhenItIsEmpty];
// The driver cannot change a stock Firefox's colour scheme.
if (process.env.TEST_BROWSER !== "firefox") checks.push(followsTheColourScheme);

try {
  for (const check of checks) {
    await check();
    assert.deepEqual(problems, [], check.name);
  }
} finally {
  await browser.close();
}
