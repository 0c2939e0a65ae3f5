// Starts the headless browser that the test chose with test_use_browser().
const { execSync } = require("node:child_process");
const { writeFileSync } = require("node:fs");
const { firefox } = require("playwright-core");
const { launchChromium } = require("./chromium.cjs");

// That channel drives a stock Firefox, over WebDriver BiDi.
const launchFirefox = () =>
  firefox.launch({
    channel: "moz-firefox",
    executablePath: execSync("command -v firefox-esr", { encoding: "utf8" }).trim(),
    timeout: 0,
  });

const isFirefox = process.env.TEST_BROWSER === "firefox";

exports.launchBrowser = isFirefox ? launchFirefox : launchChromium;

// The driver hears of no download in Firefox, so this takes the file from the link that offers it.
async function catchLink(page, start, path) {
  await page.evaluate(() => {
    const blobs = new Map();
    const create = URL.createObjectURL;
    URL.createObjectURL = (blob) => [...blobs.set(create(blob), blob).keys()].at(-1);
    window.offered = null;
    HTMLAnchorElement.prototype.click = async function () {
      const bytes = new Uint8Array(await blobs.get(this.href).arrayBuffer());
      window.offered = { name: this.download, bytes: [...bytes].join() };
    };
  });
  await start();
  let offered = null;
  while (!(offered = await page.evaluate(() => window.offered))) await page.waitForTimeout(50);
  writeFileSync(path, Uint8Array.from(offered.bytes.split(",")));
  return offered.name;
}

/** Saves the download that `start` causes, and gives the name that the page suggests. */
exports.saveDownload = async (page, start, path) => {
  if (isFirefox) return catchLink(page, start, path);
  const started = page.waitForEvent("download");
  await start();
  await (await started).saveAs(path);
  return (await started).suggestedFilename();
};
