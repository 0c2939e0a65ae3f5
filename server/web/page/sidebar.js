// The lists of recordings, local processes and connected providers.
import { isLive } from "./api.js";
import { byId, element, reconcile, setText } from "./dom.js";
import { size, withoutFolders } from "./units.js";

/** @import {Process, Query, Recording, State} from "./api.js" */
/**
 * @typedef {object} Entry
 * @property {string} key
 * @property {string} name
 * @property {string} title the whole name
 * @property {(string | null)[]} details
 * @property {"attach" | "live" | "failed" | "cut" | "none"} mark
 * @property {boolean} current
 * @property {() => void} choose
 */
/** @typedef {{show: (id: number) => void, attach: (target: Query) => void}} Actions */

const MARKS = { attach: "Attach", live: "● Live", failed: "Failed", cut: "Cut", none: "" };
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** @param {Recording} recording */
function markOf(recording) {
  if (isLive(recording)) return "live";
  return recording.state === "failed" ? "failed" : recording.message ? "cut" : "none";
}

/**
 * Its title, and a number if an earlier recording has the same.
 * @param {Recording} recording
 * @param {State} state
 */
export function labelOf(recording, state) {
  const title = withoutFolders(recording.title);
  const earlier = [...state.recordings, ...state.discarded].filter(
    (other) => other.id < recording.id && withoutFolders(other.title) === title,
  );
  return earlier.length > 0 ? `${title} (${earlier.length + 1})` : title;
}

/**
 * @param {HTMLElement} item
 * @param {Entry} entry
 */
function updateEntry(item, entry) {
  const button = /** @type {HTMLElement} */ (item.firstElementChild);
  const [name, detail, mark] = button.children;
  setText(name, entry.name);
  setText(detail, entry.details.filter(Boolean).join(" · "));
  setText(mark, MARKS[entry.mark]);
  mark.setAttribute("data-kind", entry.mark);
  button.title = entry.title;
  button.ariaCurrent = String(entry.current);
  button.onclick = (event) => event.detail > 1 || entry.choose();
}

/**
 * @param {string} id
 * @param {Entry[]} entries
 */
function fill(id, entries) {
  const parts = () => ["name", "detail", "mark"].map((className) => element("span", { className }));
  reconcile(byId(id), entries, {
    steady: true,
    key: (entry) => entry.key,
    create: () => element("li", {}, element("button", {}, ...parts())),
    update: updateEntry,
  });
}

/**
 * The browser vouches for the origin, but a page may name itself as it likes.
 * @param {string} origin
 * @param {Process} page
 */
const describeOrigin = (origin, page) => (page.command.startsWith(`${origin}/`) ? "page" : origin);

/**
 * @param {State} state
 * @param {Process[]} processes
 * @param {number | null} shownId
 * @param {Actions} actions
 */
export function showSidebar(state, processes, shownId, actions) {
  const live = state.recordings.filter(isLive);

  /** @type {(recording: Recording) => Entry} */
  const recordingEntry = (recording) => ({
    key: String(recording.id),
    name: labelOf(recording, state),
    title: recording.title,
    details: [clock.format(recording.start_unix_ms), size(recording.bytes), recording.runtime],
    mark: markOf(recording),
    current: recording.id === shownId,
    choose: () => actions.show(recording.id),
  });

  /** @type {(target: Process, kind: "pid" | "peer", id: number, origin?: ?string) => Entry} */
  const targetEntry = (target, kind, id, origin) => {
    const running = live.find((recording) => recording[kind] === id);
    return {
      key: String(id),
      name: withoutFolders(target.command || target.runtime),
      title: target.command,
      details: [target.runtime, origin ? describeOrigin(origin, target) : `pid ${target.pid}`],
      mark: running ? "live" : "attach",
      current: false,
      choose: () => (running ? actions.show(running.id) : actions.attach({ [kind]: id })),
    };
  };

  fill("recordings", state.recordings.map(recordingEntry).reverse());
  fill("processes", processes.map((process) => targetEntry(process, "pid", process.pid)));
  fill("peers", state.peers.map((peer) => targetEntry(peer, "peer", peer.id, peer.origin)));
}
