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
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = bytes / 1024 ** power;
  return `${power ? threeDigits(amount) : Math.round(amount)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/**
 * @param {number | null} value
 * @param {import("./api.js").Unit} unit
 */
export function quantity(value, unit) {
  if (value === null || unit === "count") return count(value);
  return unit === "bytes" ? size(value) : duration(value);
}

/**
 * A gauge's value, in the unit that its process named.
 * @param {number} value
 * @param {string} unit
 */
export function reading(value, unit) {
  if (/^(By?|bytes)$/i.test(unit) && value >= 0) return size(value);
  return `${grouped.format(value)} ${unit.replace(/^\{.*\}$/, "")}`.trim();
}

/**
 * @param {number} change
 * @param {(size: number) => string} write
 */
export const signed = (change, write) =>
  (change < 0 ? "−" : change > 0 ? "+" : "") + write(Math.abs(change));

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * A command line or a path without its folders. An address loses only its scheme.
 * @param {string} command
 */
export const withoutFolders = (command) =>
  command
    .split(" ")
    .map((word) => word.split("://")[1] || word.slice(word.lastIndexOf("/") + 1) || word)
    .join(" ");
