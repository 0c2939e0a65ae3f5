// Uses the example app in a browser. Usage: node drive_shop.cjs ADDRESS [TRACE]
// With TRACE it then saves the page's own recording there.
const { launchBrowser, saveDownload } = require("../support/browser.cjs");

const CLICKS = 7;

async function use(page, address, trace) {
  page.setDefaultTimeout(300_000);
  page.on("console", (message) => console.log(message.text()));
  await page.goto(address);
  for (let click = 1; click <= CLICKS; click++) {
    await page.click("#add");
    await page.getByText(`Orders: ${click}`).waitFor();
  }
  const runCases = () => globalThis.DotNet.invokeMethodAsync("Shop", "RunCases");
  console.log("result", await page.evaluate(runCases));
  if (trace) {
    await saveDownload(page, () => page.click("#blockpipe-save"), trace);
  } else {
    await page.click("#sync");
    await page.getByText("Sent").waitFor();
    await page.goto("about:blank");
  }
}

async function main([address, trace]) {
  const browser = await launchBrowser();
  await use(await browser.newPage(), address, trace).finally(() => browser.close());
}

main(process.argv.slice(2));
