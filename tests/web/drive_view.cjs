// What the web view offers, tried as a user would.
const assert = require("node:assert/strict");
const { readFileSync } = require("node:fs");
const {
  cellOf, download, drop, names, open, pids, processOf, rowOf, run, settled,
} = require("./page_driver.cjs");

const milliseconds = (text) => parseFloat(text) * (text.endsWith(" s") ? 1000 : 1);

async function watchLive(page) {
  await page.getByText("Nothing is being recorded").waitFor();
  await processOf(page, pids[0]).click();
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

run({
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
    await page.getByText("Discarded worker.lua").waitFor();

    await drop(page, { "cut.nettrace": readFileSync("run.nettrace").subarray(0, -20) });
    await page.getByText("The trace is incomplete").waitFor();
    await drop(page, { "empty.nettrace": [] });
    await page.getByRole("alert").filter({ hasText: "the file is empty" }).waitFor();
  },

  async measures(page) {
    await cellOf(page, "physics", 3).getByText("40").waitFor();
    await page.getByLabel("Measure").selectOption({ label: "Allocated bytes" });
    await cellOf(page, "spawn", 1).getByText("MiB").waitFor();
    assert.equal((await names(page))[0], "spawn");
    await page.locator(".flame-details", { hasText: "MiB" }).waitFor();
    await page.locator("#source-rows tr", { hasText: /MiB.*setmetatable/ }).waitFor();
    await page.getByLabel("Measure").selectOption({ label: "Time" });

    await rowOf(page, "physics").click();
    const branch = page.locator("#source-rows .one-way", { hasText: "if frame < 0" });
    assert.match(await branch.getByText("1/2").getAttribute("title"), /never to line 12/);
    await page.locator("#coverage", { hasText: /lines ran.*branches/ }).waitFor();

    await rowOf(page, "burn").click();
    await page.getByRole("button", { name: "Callers" }).click();
    await page.locator("#callers tr", { hasText: "load_level" }).click();
    await page.locator("#callees tr", { hasText: "burn" }).waitFor();
    await page.getByRole("button", { name: "Callers" }).hover();
    await page.locator("#callers tr", { hasText: "load_level" }).waitFor({ state: "detached" });
    await page.getByRole("button", { name: "Inverted" }).click();
    await settled(page);
    await page.locator(".flame-scroller").press("ArrowDown");
    await page.locator(".flame-details", { hasText: /^burn/ }).waitFor();

    await page.locator("#pauses-slowest button").first().waitFor();
    await page.locator("#frames-slowest button", { hasText: "loading" }).click();
    await page.locator("#range", { hasText: "–" }).waitFor();
    await settled(page);
    const [total, duration] = [cellOf(page, "load_level", 2), page.locator("#totals dd").first()];
    const [part, whole] = [await total.textContent(), await duration.textContent()];
    const share = milliseconds(part) / milliseconds(whole);
    assert.ok(share > 0.5, `the slow frame is load_level's by ${share}`);
  },

  async address(page) {
    await rowOf(page, "physics").click();
    assert.doesNotMatch(page.url(), /token/);
    await page.getByLabel("Measure").selectOption({ label: "Allocated bytes" });
    await page.getByLabel("Filter functions").fill("spaw");
    await page.reload();
    await cellOf(page, "spawn", 1).getByText("MiB").waitFor();
    assert.deepEqual(await names(page), ["spawn"]);
    await page.locator("#detail-name", { hasText: "physics" }).waitFor();
    await page.evaluate("history.back()");
    await cellOf(page, "burn", 1).getByText(/ m?s$/).waitFor();

    const flame = page.locator(".flame-details");
    await page.getByLabel("Search functions").fill("burn");
    await page.keyboard.press("Enter");
    await page.keyboard.press("Enter");
    await page.locator("#detail-name", { hasText: "burn" }).waitFor();
    await page.reload();
    await flame.getByText(/^burn/).waitFor();
    await page.locator(".flame-matches", { hasText: "Matched" }).waitFor();
    assert.ok(await page.getByRole("button", { name: "Reset zoom" }).isEnabled());
    await page.evaluate("history.back()");
    await flame.getByText(/^all/).waitFor();

    const stranger = await page.context().newPage();
    await stranger.goto(page.url());
    await stranger.getByText("This tab lacks the server's token").waitFor();
    assert.equal(await stranger.locator("#recordings li").count(), 0);
  },

  async heap(page) {
    const showsPath = async () => {
      await page.locator("#heap-rows tr", { hasText: /^Enemy20,000/ }).click();
      await page.locator("#paths li", { hasText: "Enemy" }).first().waitFor();
    };
    await showsPath();
    await page.locator("#paths code", { hasText: "cache" }).waitFor();
    await download(page, "gcdump", "saved.gcdump");
    await open(page, "saved.gcdump");
    await showsPath();
  },

  // Process 42 has the most time and the least work. So has the task `sleeper`.
  async workers(page) {
    await rowOf(page, "in_cruncher").waitFor();
    const menu = (name) => page.getByLabel(name, { exact: true });
    const choices = (name) => menu(name).locator("option").allTextContents();
    assert.match((await choices("Process"))[2], /^Process 42 · 60.0 s/);
    assert.deepEqual(await choices("Task"),
      ["All tasks", "cruncher · 20.0 ms", "Task-* · 30.0 ms", "sleeper · 5.00 s"]);
    await menu("Task").selectOption("cruncher");
    await rowOf(page, "in_sleeper").waitFor({ state: "detached" });
    assert.deepEqual(await names(page), ["in_cruncher"]);
  },

  // In the new trace `hash` takes 4 ms more under each of three callers.
  async comparison(page) {
    await open(page, "new.nettrace");
    await page.getByLabel("Compare with").selectOption({ label: "Base: base.nettrace" });
    await cellOf(page, "hash", 1).getByText("+12.0 ms").waitFor();
    assert.equal((await names(page))[0], "hash");
    assert.equal(await cellOf(page, "hash", 4).textContent(), "+30");
    assert.equal(await cellOf(page, "legacy", 2).textContent(), "−5.00 ms");
    await page.getByText("larger share").waitFor();

    await page.evaluate("location.hash = 'recording=2&from_ns=1000000&until_ns=7000000'");
    await page.getByRole("button", { name: "Use range as base" }).click();
    await page.evaluate("location.hash += '&from_ns=7000000&until_ns=19000000'");
    await cellOf(page, "hash", 1).getByText("+6.00 ms").waitFor();
    assert.equal(await cellOf(page, "read", 2).textContent(), "−6.00 ms");
  },
});
