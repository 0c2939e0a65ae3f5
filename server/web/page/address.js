// What is on show stands in the address after the "#", so reload, Back and a copied link keep it.

/**
 * The keys that the server knows go to it as they are.
 * @typedef {"recording" | "measure" | "time" | "process" | "thread" | "task" | "from_ns"
 *   | "until_ns" | "base" | "base_from_ns" | "base_until_ns" | "inverted" | "name" | "path"
 *   | "hash" | "line" | "type" | "tab" | "sort" | "filter" | "zoom" | "search" | "flipped"} Key
 */
/** @typedef {Partial<Record<Key, string>>} Place */
/** @typedef {Partial<Record<Key, string | number | null>>} Changes */

/** @type {(() => void)[]} */
const listeners = [];
const notify = () => listeners.forEach((listener) => listener());
addEventListener("popstate", notify);

/** @param {() => void} listener */
export const onMove = (listener) => listeners.push(listener);

/** @type {(text: string) => Place} */
const parse = (text) =>
  /^\d+$/.test(text) ? { recording: text } : Object.fromEntries(new URLSearchParams(text));

let parsed = { hash: "", place: parse("") };

/** @returns {Readonly<Place>} */
export function place() {
  const { hash } = location;
  if (hash !== parsed.hash) parsed = { hash, place: parse(hash.slice(1)) };
  return parsed.place;
}

/**
 * @param {Changes} changes a key whose value is null or empty is taken out
 * @param {{fresh?: boolean, replace?: boolean}} how `fresh` drops every other key, and `replace`
 *   leaves no step for Back
 */
export function go(changes, { fresh = false, replace = false } = {}) {
  const entries = Object.entries({ ...(fresh ? {} : place()), ...changes })
    .filter(([, value]) => value !== null && value !== "")
    .map(([key, value]) => [key, String(value)]);
  const hash = `#${new URLSearchParams(entries)}`;
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  notify();
}

/**
 * @param {Place} whole
 * @param {Key[]} keys
 * @returns {Place}
 */
export const pick = (whole, keys) =>
  Object.fromEntries(keys.filter((key) => key in whole).map((key) => [key, whole[key]]));

/** Moves the token from the address, where it could be seen and copied, to this tab's storage. */
export function takeToken() {
  const given = new URLSearchParams(location.search).get("token");
  if (given !== null) {
    sessionStorage.setItem("token", given);
    history.replaceState(null, "", location.pathname + location.hash);
  }
  return sessionStorage.getItem("token") ?? "";
}
