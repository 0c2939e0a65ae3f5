// The server's routes, and the JSON that they give. A number that was not measured is null.
import { takeToken } from "./address.js";

/** @typedef {{pid: number, runtime: string, command: string}} Process */
/** @typedef {Process & {id: number, origin: string | null}} Peer */
/**
 * @typedef {object} Recording
 * @property {number} id
 * @property {"attaching" | "recording" | "stopping" | "finished" | "failed"} state
 * @property {string} title
 * @property {string | null} runtime
 * @property {string | null} message why it ended unasked
 * @property {number | null} pid
 * @property {number | null} peer
 * @property {number} bytes
 * @property {string} revision changes whenever its file does
 * @property {number} start_unix_ms
 */
/**
 * @typedef {object} State
 * @property {string} provider_url
 * @property {Peer[]} peers
 * @property {Recording[]} recordings
 * @property {Recording[]} discarded those that can be brought back
 */
/** @typedef {"nanoseconds" | "bytes" | "count"} Unit */
/**
 * @typedef {object} Figures
 * @property {number | null} self these two are in the view's unit
 * @property {number | null} total
 * @property {number | null} calls
 * @property {number | null} blocks
 */
/**
 * @typedef {object} FunctionName
 * @property {string} name
 * @property {string} full_name
 * @property {string} module
 * @property {string} path
 * @property {string} hash with the path, tells which version of a file it is in
 * @property {number} line
 */
/**
 * @typedef {FunctionName & Figures & {has_source: boolean, approximate: boolean, base?: Figures}}
 *   FunctionRow
 */
/** @typedef {{name: ?string, module: ?string, line: number, ns: number[]}} Series */
/** @typedef {{name: string, start_ns: number, duration_ns: number}} Span */
/**
 * @typedef {object} Gauge
 * @property {string} name
 * @property {string} unit
 * @property {number} least
 * @property {number} most
 * @property {number} last
 * @property {[number, number][]} points each a time and a value
 */
/**
 * @typedef {object} TimelineData
 * @property {number} bucket_ns
 * @property {number} duration_ns
 * @property {Series[]} series
 * @property {Span[]} frames the slowest, slowest first
 * @property {Span[]} pauses likewise
 * @property {Gauge[]} gauges
 */
/** @typedef {{name: string, summary: string, suffix: string}} Format */
/** @typedef {{id: string, name: string | null, ns: number}} Worker a process, thread or task */
/**
 * @typedef {object} View
 * @property {string | null} runtime
 * @property {string | null} cut_reason
 * @property {string[]} notices
 * @property {number} pid
 * @property {number} duration_ns
 * @property {boolean} cpu_clock
 * @property {{name: string, title: string}[]} measures those that were recorded
 * @property {string} measure
 * @property {Unit} unit
 * @property {boolean} has_heap
 * @property {number} idle_ns
 * @property {number} waiting_ns
 * @property {Worker[]} processes each of these three by falling work
 * @property {Worker[]} threads
 * @property {Worker[]} tasks
 * @property {Format[]} formats
 * @property {TimelineData} timeline
 * @property {number | null} samples
 * @property {number} whole
 * @property {number} [base_whole] if the query gave a `base`
 * @property {number | null} calls
 * @property {number | null} blocks
 * @property {number} function_count
 * @property {FunctionRow[]} functions
 * @property {import("../../export/flamegraph.js").FlameTree} flame
 * @property {Detail} [detail] if the query gave a `name`
 */
/**
 * @typedef {object} SourceLine
 * @property {number} line
 * @property {string} text
 * @property {number | null} count
 * @property {number} self
 * @property {number} total
 * @property {[number, number][]} branches each the line that it leads to, and its count
 */
/** @typedef {FunctionName & {value: number}} Neighbour */
/**
 * @typedef {object} DetailOnly
 * @property {string | null} note
 * @property {SourceLine[]} lines
 * @property {number} hottest_line of the function
 * @property {boolean} only_whether a count says that its line ran, but not how often
 * @property {{lines: number, covered_lines: number, branches: number, covered_branches: number}}
 *   coverage of the file
 * @property {Neighbour[]} [callers] these two unless the query had `source_only`
 * @property {Neighbour[]} [callees]
 */
/** @typedef {FunctionName & DetailOnly} Detail */
/** @typedef {{name: string, objects: number, bytes: number, retained_bytes: number}} HeapType */
/** @typedef {{type: string, field: string | null, skipped_before: number}} HeapStep */
/** @typedef {{objects: number, bytes: number, steps: HeapStep[]}} HeapPath */
/**
 * @typedef {object} Heap
 * @property {number} bytes
 * @property {number} objects
 * @property {string | null} incomplete_reason
 * @property {HeapType[]} types
 * @property {{paths: HeapPath[]}} [why] if the query gave a `type`
 */
/** @typedef {Record<string, string | number | undefined>} Query */

const authorization = `Bearer ${takeToken()}`;

/** The server answered, but said no. Any other failure means that it could not be reached. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} reason
   */
  constructor(status, reason) {
    super(reason.trim());
    this.status = status;
  }
}

/**
 * @param {string} route
 * @param {Query} query
 */
function urlOf(route, query) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, String(value));
  }
  return `api/${route}?${parameters}`;
}

/**
 * @param {string} route
 * @param {Query} query
 */
async function request(route, query, method = "GET") {
  const response = await fetch(urlOf(route, query), { method, headers: { authorization } });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** @returns {Promise<State>} */
export const getState = async () => (await request("state", {})).json();

/** @returns {Promise<Process[]>} */
export const getProcesses = async () => (await request("processes", {})).json();

/** @type {(query: Query) => Promise<View>} */
export const getView = async (query) => (await request("view", query)).json();

/** @type {(query: Query) => Promise<Detail>} */
export const getDetail = async (query) => (await request("function", query)).json();

/** @type {(query: Query) => Promise<Heap>} */
export const getHeap = async (query) => (await request("heap", query)).json();

/** @type {(query: Query) => Promise<Blob>} */
export const getDownload = async (query) => (await request("download", query)).blob();

/**
 * @param {"attach" | "stop" | "discard" | "restore"} route
 * @param {Query} query
 * @returns {Promise<number>} the recording's id
 */
export const post = async (route, query) => (await (await request(route, query, "POST")).json()).id;

/**
 * fetch() cannot tell how far an upload is.
 * @param {File} file
 * @param {(share: number) => void} onProgress
 * @returns {Promise<number>} the recording's id
 */
export function upload(file, onProgress) {
  return new Promise((resolve, reject) => {
    const transfer = new XMLHttpRequest();
    transfer.open("POST", urlOf("open", { name: file.name }));
    transfer.setRequestHeader("Authorization", authorization);
    transfer.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    transfer.onerror = reject;
    transfer.onload = () =>
      transfer.status === 200
        ? resolve(JSON.parse(transfer.responseText).id)
        : reject(new Refusal(transfer.status, transfer.responseText));
    transfer.send(file);
  });
}

/** @param {Recording} recording */
export const isLive = (recording) => !["finished", "failed"].includes(recording.state);

/** @param {unknown} error */
export const reasonFor = (error) =>
  error instanceof Refusal ? error.message : "The server could not be reached.";
