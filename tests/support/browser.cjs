// Starts the headless browser that the test chose with test_use_browser().
const { execSync } = require("node:child_process");
const { firefox } = require("playwright-core");
const { launchChromium } = require("./chromium.cjs");

// That channel drives a stock Firefox, over WebDriver BiDi.
const launchFirefox = () =>
  firefox.launch({
    channel: "moz-firefox",
    executablePath: execSync("command -v firefox-esr", { encoding: "utf8" }).trim(),
    timeout: 0,
  });

exports.launchBrowser = process.env.TEST_BROWSER === "firefox" ? launchFirefox : launchChromium;
