// The server's routes, and the JSON that they give. A number that was not measured is null.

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
 */
/** @typedef {{provider_url: string, peers: Peer[], recordings: Recording[]}} State */
/**
 * @typedef {object} FunctionRow
 * @property {string} name
 * @property {string} module
 * @property {string} path
 * @property {string} hash with the path, tells which version of a file it is in
 * @property {number} line
 * @property {number | null} self_ns
 * @property {number | null} total_ns
 * @property {number | null} calls
 * @property {number | null} blocks
 * @property {boolean} has_source
 * @property {boolean} approximate
 */
/** @typedef {{name: string | null, module: string | null, line: number, ns: number[]}} Series */
/** @typedef {{bucket_ns: number, duration_ns: number, series: Series[]}} TimelineData */
/** @typedef {{name: string, summary: string, suffix: string}} Format */
/**
 * @typedef {object} View
 * @property {string | null} runtime
 * @property {string | null} notice
 * @property {string | null} cut_reason
 * @property {number} pid
 * @property {number} duration_ns
 * @property {number} lost_events
 * @property {boolean} cpu_clock
 * @property {{id: string, name: string | null}[]} threads
 * @property {Format[]} formats
 * @property {TimelineData} timeline
 * @property {number | null} samples
 * @property {number} sampled_ns
 * @property {number | null} calls
 * @property {number | null} blocks
 * @property {number} function_count
 * @property {FunctionRow[]} functions
 * @property {import("../../export/flamegraph.js").FlameTree} flame
 * @property {boolean} flame_is_cut
 * @property {boolean} counts_out_of_range no counts were taken in the selected time
 * @property {Source} [source] if the query gave a `path`
 */
/**
 * @typedef {object} SourceLine
 * @property {number} line
 * @property {string} text
 * @property {number | null} count
 * @property {number} self_ns
 * @property {number} total_ns
 */
/** @typedef {{note: string | null, lines: SourceLine[]}} Source */
/** @typedef {Record<string, string | number | undefined>} Query */

const token = new URLSearchParams(location.search).get("token") ?? "";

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
 * @param {RequestInit} options
 */
async function request(route, query, options = {}) {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) parameters.set(name, String(value));
  }
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/${route}?${parameters}`, { ...options, headers });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response;
}

/** @returns {Promise<State>} */
export const getState = async () => (await request("state", {})).json();

/** @returns {Promise<Process[]>} */
export const getProcesses = async () => (await request("processes", {})).json();

/** @type {(query: Query) => Promise<View>} */
export const getView = async (query) => (await request("view", query)).json();

/** @type {(query: Query) => Promise<Source>} */
export const getSource = async (query) => (await request("source", query)).json();

/** @type {(query: Query) => Promise<Blob>} */
export const getDownload = async (query) => (await request("download", query)).blob();

/**
 * @param {"attach" | "open" | "stop" | "discard"} route
 * @param {Query} query
 * @param {Blob} [body]
 * @returns {Promise<number>} the recording's id
 */
export async function post(route, query, body) {
  return (await (await request(route, query, { method: "POST", body })).json()).id;
}

/** @param {Recording} recording */
export const isLive = (recording) => !["finished", "failed"].includes(recording.state);

/** @param {unknown} error */
export const reasonFor = (error) =>
  error instanceof Refusal ? error.message : "The server could not be reached.";
