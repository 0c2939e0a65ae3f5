// Files that come in by the picker or a drop, and the names of those that go out.
import { reasonFor, upload } from "./api.js";
import { byId, element, fieldById, setText } from "./dom.js";
import { size, withoutFolders } from "./units.js";

/** @import {Format, Recording} from "./api.js" */
/** @typedef {{file: File, isFolder: boolean}} Offer */
/** @typedef {{onOpened: (id: number) => Promise<void>, onProblem: (text: string) => void}} Hooks */

const TRACE_SUFFIX = /(\.(nettrace|gcdump))?(\.gz)?$/i;
const GZIP_MAGIC = "31,139";

/** @param {File} file */
async function send(file) {
  const progress = /** @type {HTMLProgressElement} */ (byId("upload-share"));
  setText(byId("upload-name"), `Opening ${file.name} (${size(file.size)})`);
  progress.value = 0;
  byId("upload").hidden = false;
  try {
    return await upload(file, (share) => (progress.value = share));
  } finally {
    byId("upload").hidden = true;
  }
}

/**
 * One that fails holds up no other.
 * @param {Offer[]} offers
 * @param {Hooks} hooks
 */
async function openAll(offers, { onOpened, onProblem }) {
  const problems = [];
  for (const { file, isFolder } of offers) {
    try {
      if (isFolder) problems.push(`${file.name} is a folder; drop the traces that are in it.`);
      else await onOpened(await send(file));
    } catch (error) {
      problems.push(`${file.name}: ${reasonFor(error).replace(/\.?$/, ".")}`);
    }
    onProblem(problems.join(" "));
  }
}

/** @param {DataTransfer | null} transfer */
const offersOf = (transfer) =>
  [...(transfer?.items ?? [])].flatMap((item) => {
    const file = item.getAsFile();
    return file ? [{ file, isFolder: item.webkitGetAsEntry()?.isDirectory ?? false }] : [];
  });

/** @param {Hooks} hooks */
export function listenForFiles(hooks) {
  const picker = fieldById("picker");
  byId("open").onclick = () => picker.click();
  picker.onchange = async () => {
    await openAll([...(picker.files ?? [])].map((file) => ({ file, isFolder: false })), hooks);
    picker.value = "";
  };
  // The overlay takes no events, so it blocks nothing if a browser does not say that a drag left.
  const hideOverlay = () => (byId("drop").hidden = true);
  document.ondragover = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").hidden = false;
  };
  document.ondragleave = (event) => event.relatedTarget || hideOverlay();
  document.onpointermove = hideOverlay;
  document.ondrop = (event) => {
    const offers = offersOf(event.dataTransfer);
    hideOverlay();
    if (offers.length === 0) return;
    event.preventDefault();
    openAll(offers, hooks);
  };
}

/**
 * The name of the file, the script or the page, without its suffix.
 * @param {Recording} recording
 */
function subjectOf({ title, runtime }) {
  if (runtime === null) return title.slice(title.lastIndexOf("/") + 1).replace(TRACE_SUFFIX, "");
  const words = withoutFolders(title).split(" ");
  const script = words.slice(1).find((word) => /^\w.*\./.test(word)) ?? words[0];
  const [host = "", ...path] = script.split("/").filter(Boolean);
  const name = path.at(-1) ?? (script.includes("/") ? null : script);
  return name?.replace(/\.[a-z]\w*$/i, "") ?? host;
}

/**
 * @param {Blob} content
 * @param {Recording} recording
 * @param {Format} format
 */
export async function saveFile(content, recording, format) {
  const stem = subjectOf(recording).replace(/^\.+|[^\p{L}\p{N}.-]+/gu, "_").slice(0, 80);
  const isGzip = String(new Uint8Array(await content.slice(0, 2).arrayBuffer())) === GZIP_MAGIC;
  const suffix = format.suffix + (isGzip && !format.suffix.endsWith(".gz") ? ".gz" : "");
  const href = URL.createObjectURL(content);
  element("a", { href, download: (stem || "profile") + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
