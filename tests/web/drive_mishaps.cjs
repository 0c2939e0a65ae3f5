// The web view under stray clicks, odd files and odd traces.
const assert = require("node:assert/strict");
const { readFileSync, writeFileSync } = require("node:fs");
const { resolve } = require("node:path");
const {
  cellOf, download, drop, names, open, pids, processOf, rowOf, run, settled, transferOf,
} = require("./page_driver.cjs");

const recordings = (page) => page.locator("#recordings li");
const alert = (page, text) => page.getByRole("alert").filter({ hasText: text }).waitFor();
const notice = (page, text) => page.locator("#notice", { hasText: text }).waitFor();
const state = (page, text) => page.locator("#state", { hasText: text }).waitFor();

/** Two clicks on one spot, with the first one's effect on show before the second. */
async function clickTwice(page, control, effect) {
  await control.click();
  await effect();
  await page.mouse.down();
  await page.mouse.up();
}

async function search(page, text, expected) {
  await page.getByLabel("Search functions").fill(text);
  assert.match(await page.locator(".flame-matches").textContent(), expected);
}

async function dropFolder(page) {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [resolve(".")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: 600, y: 400, data });
  }
}

run({
  async clicks(page) {
    // The second half of a double click, on a process that has slid under the pointer.
    await processOf(page, pids[1]).hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await clickTwice(page, processOf(page, pids[0]), () => state(page, "Recording"));
    await page.locator("#download:not([inert])").waitFor();
    const places = async () => [
      await page.locator("#download-label").boundingBox(),
      await page.locator("#discard").boundingBox(),
    ];
    const before = await places();
    assert.equal(await recordings(page).count(), 1);
    await page.getByRole("button", { name: "Stop", exact: true }).click();
    await state(page, "Finished");
    assert.deepEqual(await places(), before);

    await processOf(page, pids[0]).click();
    await page.locator("#title", { hasText: "worker.lua (2)" }).waitFor();
    await page.locator("#download:not([inert])").waitFor();
    const other = await processOf(page, pids[1]).boundingBox();
    console.log("attached again");
    await state(page, "Ended early");
    await notice(page, /ended early.*killed/);
    assert.doesNotMatch(await page.locator("#notice").textContent(), /byte offset/);
    await page.locator("#processes [inert]", { hasText: `pid ${pids[0]}` }).waitFor();
    assert.deepEqual(await processOf(page, pids[1]).boundingBox(), other);

    await clickTwice(page, page.locator("#discard"), () => page.getByText("Discarded").waitFor());
    assert.equal(await recordings(page).count(), 1);
    await page.getByRole("button", { name: "Undo" }).click();
    await page.locator("#title", { hasText: "worker.lua (2)" }).waitFor();
    assert.equal(await recordings(page).count(), 2);
  },

  async rewritten(page) {
    await cellOf(page, "step", 3).getByText("100").waitFor();
    writeFileSync("run.nettrace", readFileSync("later.nettrace"));
    await rowOf(page, "step").click();
    await cellOf(page, "step", 3).getByText("8,000").waitFor();
    await page.locator("#source-rows tr", { hasText: /^2,000.*"fourth"/ }).waitFor();
  },

  async files(page) {
    const trace = readFileSync("run.nettrace");
    await drop(page, { "app.before": trace, "empty.nettrace": [], "app.after": trace });
    await page.locator("#title", { hasText: "app.after" }).waitFor();
    await alert(page, "empty.nettrace: the file is empty");
    assert.equal(await recordings(page).count(), 2);
    await settled(page);
    assert.equal(await download(page, "flamegraph", "saved.html"), "app.after.html");
    await open(page, "run.nettrace.gz");
    await settled(page);
    assert.equal(await download(page, "nettrace", "saved"), "run.nettrace.gz");
    await dropFolder(page);
    await alert(page, "is a folder");

    const dataTransfer = await transferOf(page, { "a.nettrace": [1] });
    await page.dispatchEvent("main", "dragover", { dataTransfer });
    await page.getByText("Drop a trace to open it").waitFor();
    await page.dispatchEvent("nav", "dragleave", { dataTransfer });
    await page.getByText("Drop a trace to open it").waitFor({ state: "hidden" });

    const held = page.waitForRequest(/api\/open/);
    await page.route(/api\/open/, () => {});
    await page.locator("#picker").setInputFiles("run.nettrace");
    await held;
    await page.locator("#upload:has(progress)", { hasText: "Opening run.nettrace" }).waitFor();
  },

  async speck(page) {
    await rowOf(page, "speck").waitFor();
    await page.getByLabel("Search functions").fill("speck");
    await page.locator(".flame-matches", { hasText: "Matched 1.00 ms" }).waitFor();
  },

  // Thread 100 only naps, and 101 works for 30 ms.
  async threads(page) {
    await cellOf(page, "render", 3).getByText("7").waitFor();
    const menu = page.getByLabel("Thread", { exact: true });
    assert.match((await menu.locator("option").allTextContents())[1], /101 · 30.0 ms/);
    await page.getByLabel("Which time").selectOption("all");
    await rowOf(page, "nap").waitFor();
    await page.getByLabel("Which time").selectOption("running");
    await page.locator(".flame-details", { hasText: "total 30.0 ms" }).waitFor();
    assert.equal(await rowOf(page, "nap").count(), 0);
    assert.doesNotMatch(await page.locator("#legend").textContent(), /nap/);

    await search(page, "[host]", /^Matched 10.0 ms/);
    await search(page, "render", /^Matched 12.0 ms/);
    await search(page, "[native]", /^No match/);
    await search(page, "^r.*r$", /^Matched 12.0 ms/);

    await page.setViewportSize({ width: 800, height: 700 });
    const isWhole = (panel) => panel.clientHeight >= panel.scrollHeight;
    assert.ok(await page.locator("#timeline-panel").evaluate(isWhole), "the timeline is squeezed");
    await page.getByRole("button", { name: "Flip" }).click();
    await search(page, "VeryLong", /^Matched/);
    await page.getByRole("button", { name: "Flip" }).click();
    await page.keyboard.press("n");
    const figures = page.locator(".flame-details > :last-child", { hasText: "total 8.00 ms" });
    const box = await figures.boundingBox();
    assert.ok(box.x + box.width <= 800, "the figures are pushed out");
    await page.locator("#download-label").click();
    const menuBox = await page.locator(".menu").boundingBox();
    assert.ok(menuBox.x >= 0 && menuBox.x + menuBox.width <= 800, "the menu is cut off");
    await page.keyboard.press("Escape");

    await page.getByLabel("Which time").selectOption("all");
    await menu.selectOption("100");
    await notice(page, "Counts are not recorded by thread");
    assert.deepEqual(await names(page), ["nap"]);

    await page.goto(`${page.url()}&tab=callers&name=gone`);
    await page.getByText("That function is not in this selection.").waitFor();
  },

  async oddTraces(page) {
    await open(page, "calls.nettrace");
    await cellOf(page, "step", 3).getByText("100").waitFor();
    await rowOf(page, "step").click();
    await page.locator("#source-rows tr", { hasText: /^100.*function step/ }).waitFor();
    await open(page, "gauges.nettrace");
    await page.locator("#gauges p", { hasText: "queue.length: 3 (3 to 9)" }).waitFor();
    await page.getByText("The trace has no samples or counts.").waitFor();
    await open(page, "cut.nettrace");
    await notice(page, /stack whose outermost frames were cut off.*frames without a name/);
  },

  async sources(page) {
    await rowOf(page, "long").click();
    const hot = page.locator("#source-rows tr", { hasText: "-- the hot line" });
    await hot.getByText("7501").waitFor();
    const row = await hot.boundingBox();
    const panel = await page.locator("#source-scroll").boundingBox();
    assert.ok(row.y > panel.y && row.y < panel.y + panel.height, "the hot line is out of sight");
    await rowOf(page, "helper").click();
    await page.locator("#detail-note", { hasText: "only another file has its name" }).waitFor();
    assert.doesNotMatch(await page.locator("#source-rows").textContent(), /stranger/);
  },

  async manyFunctions(page) {
    await page.getByRole("button", { name: "Calls" }).click();
    await rowOf(page, "f1").first().waitFor();
    assert.ok((await names(page)).length < 100);
    await page.locator("#function-scroll").hover();
    while ((await rowOf(page, "f400").count()) === 0) await page.mouse.wheel(0, 2000);
  },

  async dotnet(page) {
    await page.getByLabel("Count").selectOption("blocks");
    await processOf(page, pids[0]).click();
    await page.locator("#waiting", { hasText: "Set Count to “default”" }).waitFor();
    assert.doesNotMatch(await page.locator("#waiting").textContent(), /--/);
    await page.getByLabel("Count").selectOption("default");
    await processOf(page, pids[0]).click();
    await page.getByLabel("Which time").selectOption("running");
    await page.locator("#function-rows tr", { hasText: /^Program\.Crunch/ }).waitFor();
  },
});
