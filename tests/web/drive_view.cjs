// Drives the web view in Chromium as a user would. Usage: drive_view.cjs SCENARIO URL [PID]
//
// It prints a line when the test has something to do, and waits for what that causes.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const { launchChromium } = require("../support/chromium.cjs");

const [scenario, url, pid] = process.argv.slice(2);

const rowOf = (page, name) =>
  page.locator("#function-rows tr", { has: page.locator(`button[title^="${name}"]`) });
const names = (page) =>
  page.$$eval("#function-rows button", (all) => all.map((one) => one.firstChild.textContent));

async function download(page, format, path) {
  await page.locator("#download-label").press("Enter");
  const started = page.waitForEvent("download");
  await page.locator(`#formats button[value=${format}]`).press("Enter");
  await (await started).saveAs(path);
  return (await started).suggestedFilename();
}

async function watchLive(page) {
  await page.getByText("Nothing is being recorded").waitFor();
  await page.locator("#processes button", { hasText: new RegExp(`pid ${pid}\\D`) }).click();
  await page.locator("#state", { hasText: "Recording" }).waitFor();
  console.log("attached");
  await rowOf(page, "step").getByText("1,000", { exact: true }).waitFor();
  await rowOf(page, "step").click();
  const line = page.locator("#source-rows tr", { hasText: '"fourth"' });
  await line.getByText("250", { exact: true }).waitFor();
  console.log("saw the first counts");
  await line.getByText("750", { exact: true }).waitFor();
  await rowOf(page, "spin").waitFor();
}

async function checkPanels(page) {
  await page.locator("#legend", { hasText: "spin" }).waitFor();
  await page.getByLabel("Search functions").fill("spin");
  await page.getByText(/^Matched \d/).waitFor();

  await page.getByRole("button", { name: "Calls", exact: true }).click();
  assert.equal((await names(page))[0], "step");
  await page.getByRole("button", { name: "Function", exact: true }).click();
  const sorted = await names(page);
  assert.deepEqual(sorted, sorted.toSorted((left, right) => left.localeCompare(right)));

  await page.locator("#source-rows", { hasText: "<b>other</b>" }).waitFor();
  await page.getByLabel("Filter functions").fill("onerror");
  await page.locator("#function-rows", { hasText: "<img src=x" }).waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
  await page.getByLabel("Filter functions").fill("no such function");
  await page.getByText("No function matches.").waitFor();
}

async function selectRange(page) {
  const shown = page.locator("#totals dd").first();
  const whole = await shown.textContent();
  await page.locator("#timeline").press("ArrowRight");
  await shown.filter({ hasNotText: whole }).waitFor();
  await page.getByRole("button", { name: "Show all" }).click();
  await shown.filter({ hasText: whole }).waitFor();
}

async function drop(page, name, bytes) {
  const dataTransfer = await page.evaluateHandle((file) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(file.bytes)], file.name));
    return transfer;
  }, { name, bytes: [...bytes] });
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await page.getByText("Drop a trace to open it").waitFor();
  await page.dispatchEvent("#drop", "drop", { dataTransfer });
}

const scenarios = {
  async live(page) {
    await watchLive(page);
    await checkPanels(page);
    assert.equal(await download(page, "nettrace", "saved.nettrace"), "worker.nettrace");
    await page.locator("#state", { hasText: "Finished" }).waitFor();
    assert.equal(await download(page, "folded", "saved.folded"), "worker.folded");
    await selectRange(page);
    console.log("downloaded");
    await page.getByRole("alert").filter({ hasText: "Disconnected" }).waitFor();
  },

  async files(page) {
    await rowOf(page, "step").getByText("100", { exact: true }).waitFor();
    const background = () => page.$eval("body", (body) => getComputedStyle(body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await page.getByLabel("Switch between light and dark").click();
    assert.equal(await background(), light);

    await page.locator("#picker").setInputFiles("worker.lua");
    await page.locator("#waiting", { hasText: /worker\.lua.*not a/ }).waitFor();
    await page.getByRole("button", { name: "Discard" }).click();
    await page.locator("#title", { hasText: "run.nettrace" }).waitFor();

    await drop(page, "cut.nettrace", readFileSync("run.nettrace").subarray(0, -20));
    await page.getByText("The trace is incomplete").waitFor();
    await drop(page, "empty.nettrace", []);
    await page.getByRole("alert").filter({ hasText: "the file is empty" }).waitFor();
  },
};

async function main() {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const faults = [];
    page.setDefaultTimeout(50_000);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
    });
    await page.goto(url);
    await scenarios[scenario](page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main();
