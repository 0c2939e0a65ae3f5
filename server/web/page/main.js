// Polls the server, and turns clicks and dropped files into requests.
import { getDownload, getProcesses, getState, isLive, post, reasonFor, Refusal } from "./api.js";
import { byId, fieldById, setText, showText, sleep } from "./dom.js";
import { saveFile } from "./header.js";
import { RecordingView } from "./recording.js";
import { showSidebar } from "./sidebar.js";

/** @import {Format, Process, Query, State} from "./api.js" */

const STATE_PERIOD_MS = 700;
const PROCESSES_PERIOD_MS = 2000;
const STOPPING_PERIOD_MS = 100;

/** @type {State} */
let state = { provider_url: "", peers: [], recordings: [] };
/** @type {Process[]} */
let processes = [];
let stateRequests = 0;
let isAttaching = false;

const view = new RecordingView((format) => attempt(() => download(format)));

/** The one that the address names, or else the latest. */
const shownRecording = () =>
  state.recordings.find((one) => `#${one.id}` === location.hash) ?? state.recordings.at(-1) ?? null;

function render() {
  const shown = shownRecording();
  if (shown) history.replaceState(null, "", `#${shown.id}`);
  showSidebar(state, processes, shown?.id ?? null, {
    show,
    attach: (target) => attempt(() => attach(target)),
  });
  // The server knows the address that it is bound to, but not the one that it is reached by.
  setText(byId("provider-url"), state.provider_url.replace(/(?<=\/\/)[^/]+/, location.host));
  byId("welcome").hidden = shown !== null;
  view.show(shown);
}

/** @param {number} id */
function show(id) {
  history.replaceState(null, "", `#${id}`);
  render();
}

/** @param {string | null} reason */
function showOffline(reason) {
  showText(byId("offline"), reason);
  document.body.classList.toggle("offline", reason !== null);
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
  show(id);
}

/**
 * Runs what the user asked for, and says so if it fails.
 * @param {() => Promise<unknown>} action
 */
async function attempt(action) {
  byId("error").hidden = true;
  try {
    await action();
  } catch (error) {
    setText(byId("error-text"), reasonFor(error));
    byId("error").hidden = false;
  }
}

/** @param {Query} target */
async function attach(target) {
  if (isAttaching) return;
  isAttaching = true;
  try {
    const options = { counts: fieldById("counts").value, interval: fieldById("interval").value };
    await showNew(await post("attach", { ...target, ...options }));
  } finally {
    isAttaching = false;
  }
}

/** @param {Query} query */
async function stop({ recording }) {
  await post("stop", { recording });
  while ((await refreshState()).recordings.some((one) => one.id === recording && isLive(one))) {
    await sleep(STOPPING_PERIOD_MS);
  }
}

async function discard() {
  await post("discard", view.query);
  await refreshState();
}

/** @param {Format} format */
async function download(format) {
  const { query } = view;
  const title = shownRecording()?.title ?? "";
  byId("download").removeAttribute("open");
  byId("download-label").focus();
  await stop(query);
  saveFile(await getDownload({ ...query, format: format.name }), title, format);
}

/** @param {File[]} files */
async function openFiles(files) {
  for (const file of files) await showNew(await post("open", { name: file.name }, file));
}

function listenForFiles() {
  const picker = fieldById("picker");
  byId("open").onclick = () => picker.click();
  picker.onchange = async () => {
    await attempt(() => openFiles([...(picker.files ?? [])]));
    picker.value = "";
  };
  document.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").hidden = false;
  };
  byId("drop").ondragleave = () => (byId("drop").hidden = true);
  document.ondrop = (event) => {
    const files = [...(event.dataTransfer?.files ?? [])];
    byId("drop").hidden = true;
    if (files.length === 0) return;
    event.preventDefault();
    attempt(() => openFiles(files));
  };
}

function listenForMenuDismissal() {
  const menu = byId("download");
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(menu)) menu.removeAttribute("open");
  });
  menu.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    menu.removeAttribute("open");
    byId("download-label").focus();
  };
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

/** @param {unknown} error */
function reportPollFailure(error) {
  if (error instanceof Refusal && error.status === 401) {
    showOffline("The server was restarted with a new token. Open the address that it printed.");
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

byId("stop").onclick = () => attempt(() => stop(view.query));
byId("discard").onclick = () => attempt(discard);
byId("dismiss").onclick = () => (byId("error").hidden = true);
listenForFiles();
listenForMenuDismissal();
listenForTheme();
poll(refreshState, STATE_PERIOD_MS);
poll(async () => {
  processes = await getProcesses();
  render();
}, PROCESSES_PERIOD_MS);
