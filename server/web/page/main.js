// Polls the server, and turns clicks into requests.
import { go, onMove, place } from "./address.js";
import { getDownload, getProcesses, getState, isLive, post, reasonFor, Refusal } from "./api.js";
import { byId, fieldById, setText, showText, sleep } from "./dom.js";
import { listenForFiles, saveFile } from "./files.js";
import { listenForMenuDismissal } from "./header.js";
import { RecordingView, selection } from "./recording.js";
import { labelOf, showSidebar } from "./sidebar.js";

/** @import {Format, Process, Query, Recording, State} from "./api.js" */

const STATE_PERIOD_MS = 700;
const PROCESSES_PERIOD_MS = 2000;
const STOPPING_PERIOD_MS = 100;

/** @type {State | null} */
let state = null;
/** @type {Process[]} */
let processes = [];
let stateRequests = 0;
let isActing = false;

const view = new RecordingView((recording, format) => attempt(() => download(recording, format)));

/** @param {Recording[]} recordings */
const namedAmong = (recordings) => recordings.find((one) => `${one.id}` === place().recording);

function render() {
  if (!state) return;
  const [shown, discarded] = [namedAmong(state.recordings), namedAmong(state.discarded)];
  const latest = state.recordings.at(-1);
  if (!shown && !discarded && latest) {
    return go({ recording: latest.id }, { fresh: true, replace: true });
  }
  showSidebar(state, processes, shown?.id ?? null, {
    show: (id) => id === shown?.id || go({ recording: id }, { fresh: true }),
    attach: (target) => attempt(() => attach(target)),
  });
  // The server knows the address that it is bound to, but not the one that it is reached by.
  setText(byId("provider-url"), state.provider_url.replace(/(?<=\/\/)[^/]+/, location.host));
  byId("welcome").hidden = Boolean(shown ?? discarded);
  byId("discarded").hidden = !discarded;
  if (discarded) setText(byId("discarded-title"), `Discarded ${labelOf(discarded, state)}`);
  view.show(shown ?? null, state);
}

/** @param {string | null} reason */
function showOffline(reason) {
  showText(byId("offline"), reason);
  document.body.classList.toggle("offline", reason !== null);
}

/** @param {string} text or "" */
function showProblem(text) {
  setText(byId("error-text"), text);
  byId("error").hidden = !text;
}

/** Gives the state that it fetched, which a later request may have overtaken. */
async function refreshState() {
  const request = ++stateRequests;
  const fetched = await getState();
  if (request === stateRequests) {
    state = fetched;
    showOffline(null);
    render();
  }
  return fetched;
}

/** @param {number} id of a recording that the server has just listed */
async function showNew(id) {
  state = await refreshState();
  go({ recording: id }, { fresh: true });
  render();
}

/**
 * Runs what the user asked for, and says so if it fails.
 * @param {() => Promise<unknown>} action
 */
async function attempt(action) {
  showProblem("");
  await action().catch((error) => showProblem(reasonFor(error)));
}

/**
 * A second click that comes before the first one's answer does nothing.
 * @param {Parameters<typeof post>[0]} route
 * @param {Query} query
 */
async function actOnce(route, query) {
  if (isActing) return;
  isActing = true;
  try {
    await showNew(await post(route, query));
  } finally {
    isActing = false;
  }
}

/** @param {Query} target */
function attach(target) {
  const options = { counts: fieldById("counts").value, interval: fieldById("interval").value };
  const memory = fieldById("memory").checked ? 1 : undefined;
  return actOnce("attach", { ...target, ...options, memory });
}

/** @param {number} id */
async function stop(id) {
  await post("stop", { recording: id });
  while ((await refreshState()).recordings.some((one) => one.id === id && isLive(one))) {
    await sleep(STOPPING_PERIOD_MS);
  }
}

/**
 * @param {Recording} recording
 * @param {Format} format
 */
async function download(recording, format) {
  const query = { ...selection(), format: format.name };
  await stop(recording.id);
  await saveFile(await getDownload(query), recording, format);
}

function listenForTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  dataset.theme = sessionStorage.getItem("theme") ?? "";
  byId("theme").onclick = () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : system.matches;
    dataset.theme = isDark ? "light" : "dark";
    sessionStorage.setItem("theme", dataset.theme);
    view.repaint();
  };
}

/** Chromium would fetch it again at each change of the address. */
async function keepIcon() {
  const link = /** @type {HTMLLinkElement} */ (byId("icon"));
  const picture = await (await fetch(link.href)).text();
  link.href = `data:image/svg+xml,${encodeURIComponent(picture)}`;
}

/** @param {unknown} error */
function reportPollFailure(error) {
  if (error instanceof Refusal && error.status === 401) {
    showOffline("This tab lacks the server's token. Open the address that the server printed.");
  } else {
    showOffline(`Disconnected. ${reasonFor(error)} Trying again…`);
  }
}

/**
 * @param {() => Promise<unknown>} step
 * @param {number} periodMs
 */
async function poll(step, periodMs) {
  for (;;) {
    if (!document.hidden) await step().catch(reportPollFailure);
    await sleep(periodMs);
  }
}

byId("stop").onclick = () => attempt(() => stop(Number(place().recording)));
byId("discard").onclick = () => attempt(() => actOnce("discard", { recording: place().recording }));
byId("undo").onclick = () => attempt(() => actOnce("restore", { recording: place().recording }));
byId("dismiss").onclick = () => showProblem("");
listenForFiles({ onOpened: showNew, onProblem: showProblem });
listenForMenuDismissal();
listenForTheme();
keepIcon().catch(reportPollFailure);
onMove(render);
poll(refreshState, STATE_PERIOD_MS);
poll(async () => {
  processes = await getProcesses();
  render();
}, PROCESSES_PERIOD_MS);
