// Starts headless Chromium for a test. The suite must have called test_require_chromium().
const { execSync } = require("node:child_process");
const { chromium } = require("playwright-core");

exports.launchChromium = () =>
  chromium.launch({
    executablePath: execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
    timeout: 0,
  });
