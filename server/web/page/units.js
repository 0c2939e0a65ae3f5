// Quantities as people read them. What was not measured is a dash.

const UNMEASURED = "–";
const grouped = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @param {number | null} value */
export const count = (value) => (value === null ? UNMEASURED : grouped.format(value));

/** @param {number | null} value */
export const shortCount = (value) =>
  value === null || value < 1e6 ? count(value) : compact.format(value).replace("B", "G");

/** @param {number} value */
const threeDigits = (value) => value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);

/** @param {number | null} ns */
export function duration(ns) {
  if (ns === null) return UNMEASURED;
  if (ns === 0) return "0";
  if (ns < 999.5e3) return `${threeDigits(ns / 1e3)} µs`;
  if (ns < 999.5e6) return `${threeDigits(ns / 1e6)} ms`;
  if (ns < 600e9) return `${threeDigits(ns / 1e9)} s`;
  return `${threeDigits(ns / 60e9)} min`;
}

/** @param {number} share */
export const percent = (share) => `${(100 * (share || 0)).toFixed(1)}%`;

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 2 ** 20 ? `${Math.ceil(bytes / 2 ** 10)} KiB` : `${threeDigits(bytes / 2 ** 20)} MiB`;

/**
 * A command line or a path without its folders. An address loses only its scheme.
 * @param {string} command
 */
export const withoutFolders = (command) =>
  command
    .split(" ")
    .map((word) => word.split("://")[1] || word.slice(word.lastIndexOf("/") + 1) || word)
    .join(" ");
