// Prints how many seconds the web view takes to draw a new range, and then a new measure, each as
// the median of several. Usage: redraw.cjs URL
const { launchChromium } = require("../../tests/support/chromium.cjs");

const ROUNDS = 7;

/** From the change of the address until the panels have been drawn again. */
const timeMove = (page, keys) =>
  page.evaluate(
    (hash) =>
      new Promise((resolve) => {
        const [start, panel] = [performance.now(), document.getElementById("recording")];
        const observer = new MutationObserver(() => {
          if (panel.ariaBusy) return;
          observer.disconnect();
          // A task that a frame's callback posts runs after that frame's layout and painting.
          const { port1, port2 } = new MessageChannel();
          port1.onmessage = () => resolve((performance.now() - start) / 1000);
          requestAnimationFrame(() => port2.postMessage(null));
        });
        observer.observe(panel, { attributeFilter: ["aria-busy"] });
        location.hash = hash;
      }),
    `recording=1&${keys}`,
  );

async function median(step) {
  const seconds = [];
  for (let round = 0; round < ROUNDS; round++) seconds.push(await step(round));
  return seconds.sort((left, right) => left - right)[ROUNDS >> 1].toFixed(3);
}

async function main() {
  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.goto(process.argv[2]);
  await page.locator("#function-rows tr").first().waitFor({ timeout: 0 });
  const lengthNs = 1e9 * parseFloat(await page.locator("#totals dd").first().textContent());
  const at = (tenths) => Math.round((lengthNs * tenths) / 10);
  const range = await median((round) =>
    timeMove(page, `from_ns=${at(round)}&until_ns=${at(round + 3)}`));
  // Every trace has time, so going back to it is the dearest change of measure.
  const measure = await median(async () => {
    await timeMove(page, "measure=exceptions");
    return timeMove(page, "measure=time");
  });
  console.log(range, measure);
  await browser.close();
}

main();
