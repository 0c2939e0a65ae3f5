// What the scripts that drive the web view share. Each is run as: SCRIPT SCENARIO URL [PID]...
//
// A script prints a line when the test has something to do, and waits for what that causes.
const assert = require("node:assert/strict");
const { launchBrowser, saveDownload } = require("../support/browser.cjs");

const [scenario, url, ...pids] = process.argv.slice(2);

const viewport = { width: 1280, height: 800 };

const rowOf = (page, name) =>
  page.locator("#function-rows tr", { has: page.locator(`button[title^="${name}"]`) });
const names = (page) =>
  page.$$eval("#function-rows button", (all) => all.map((one) => one.firstChild.textContent));

async function download(page, format, path) {
  await page.locator("#download-label").press("Enter");
  const choose = () => page.locator(`#formats button[value=${format}]`).press("Enter");
  return saveDownload(page, choose, path);
}

/** The text of a function's figure in a column, counted from 1. */
const cellOf = (page, name, column) => rowOf(page, name).locator("td").nth(column);

/** Waits until the page shows what its address asks for. */
const settled = (page) => page.locator("#recording:not([aria-busy=true]) #functions").waitFor();

async function open(page, path) {
  await page.locator("#picker").setInputFiles(path);
  await page.locator("#title", { hasText: path }).waitFor();
}

const processOf = (page, pid) =>
  page.locator("#processes button", { hasText: new RegExp(`pid ${pid}\\D`) });

const transferOf = (page, files) =>
  page.evaluateHandle((all) => {
    const transfer = new DataTransfer();
    for (const [name, bytes] of all) transfer.items.add(new File([new Uint8Array(bytes)], name));
    return transfer;
  }, Object.entries(files).map(([name, bytes]) => [name, [...bytes]]));

/** `files` has the bytes for each name. */
async function drop(page, files) {
  const dataTransfer = await transferOf(page, files);
  await page.dispatchEvent("main", "dragover", { dataTransfer });
  await page.getByText("Drop a trace to open it").waitFor();
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

/** The server lists all of the machine's, and a click that strays must not attach to a stranger. */
const listOnlyOwnProcesses = (page) =>
  page.addInitScript((own) => {
    const { fetch } = globalThis;
    globalThis.fetch = async (address, options) => {
      const response = await fetch(address, options);
      if (!response.ok || !String(address).startsWith("api/processes")) return response;
      return Response.json((await response.json()).filter(({ pid }) => own.includes(`${pid}`)));
    };
  }, pids);

async function run(scenarios) {
  const browser = await launchBrowser();
  try {
    const page = await (await browser.newContext({ viewport })).newPage();
    const faults = [];
    page.setDefaultTimeout(50_000);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
    });
    await listOnlyOwnProcesses(page);
    await page.goto(url);
    await scenarios[scenario](page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

module.exports = {
  cellOf, download, drop, names, open, pids, processOf, rowOf, run, settled, transferOf,
};
