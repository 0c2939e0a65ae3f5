// The script's half of transport/wasm/page_stream.c: it gives each stream a link that carries it.

import { readText, withCopy } from "./memory.js";
import { PageLink } from "./page_link.js";
import { WebSocketLink } from "./websocket_link.js";

/** @import { Provider } from "./native.js" */
/** @import { PageClient } from "./page_client.js" */

/**
 * @typedef {object} Link
 * @property {(bytes: Uint8Array<ArrayBuffer>) => void} send takes the bytes
 * @property {() => number} queuedBytes
 * @property {() => void} close what was sent still goes out, and `ended` follows
 */

/**
 * A link raises these from the event loop, never from inside one of its methods.
 * @typedef {object} LinkEvents
 * @property {() => void} opened
 * @property {(bytes: Uint8Array) => void} received
 * @property {() => void} drained
 * @property {(clean: boolean) => void} ended
 */

/** @typedef {{link: Link, finishing: boolean}} Connection */

export class Links {
  /** @type {Map<number, Connection>} */
  #connections = new Map();
  #native;
  #client;
  #afterEvent;
  /** While the provider shuts down it cannot wait, so every link takes all that it is given. */
  flushing = false;

  /**
   * @param {() => Provider} native
   * @param {PageClient} client
   * @param {() => void} afterEvent
   */
  constructor(native, client, afterEvent) {
    this.#native = native;
    this.#client = client;
    this.#afterEvent = afterEvent;
  }

  /** @returns {Record<string, (stream: number, ...rest: number[]) => unknown>} */
  imports() {
    /** @param {number} stream */
    const connection = (stream) => /** @type {Connection} */ (this.#connections.get(stream));
    return {
      open: (stream, address) => this.#open(stream, readText(this.#native(), address)),
      send: (stream, bytes, size) =>
        connection(stream).link.send(this.#native().HEAPU8.slice(bytes, bytes + size)),
      queuedBytes: (stream) => (this.flushing ? 0 : connection(stream).link.queuedBytes()),
      runLoop: () => this.flushing && this.#endFinished(),
      finish: (stream) => {
        connection(stream).finishing = true;
        connection(stream).link.close();
      },
      forget: (stream) => {
        connection(stream).link.close();
        this.#connections.delete(stream);
      },
    };
  }

  /**
   * @param {number} stream
   * @param {string} address
   */
  #open(stream, address) {
    /** @type {(action: (native: Provider) => void) => void} */
    const raise = (action) => this.#raise(stream, connection, action);
    /** @type {LinkEvents} */
    const events = {
      opened: () => raise((native) => native._bp_page_stream_opened(stream)),
      received: (bytes) => this.#receive(stream, connection, bytes),
      drained: () => raise((native) => native._bp_page_stream_drained(stream)),
      ended: (clean) => raise((native) => native._bp_page_stream_ended(stream, clean)),
    };
    const link = this.#createLink(address, events);
    if (!link) return false;
    /** @type {Connection} */
    const connection = { link, finishing: false };
    this.#connections.set(stream, connection);
    return true;
  }

  /**
   * @param {string} address
   * @param {LinkEvents} events
   */
  #createLink(address, events) {
    if (address.startsWith("js://")) {
      const link = new PageLink(events);
      this.#client.accept(link);
      return link;
    }
    try {
      if (!/^wss?:/i.test(address)) return null;
      return new WebSocketLink(address, events);
    } catch {
      return null; // the provider warns about the address
    }
  }

  /**
   * A stream's address may have been reused, so the connection itself is compared.
   * @param {number} stream
   * @param {Connection} connection
   * @param {(native: Provider) => void} action
   */
  #raise(stream, connection, action) {
    if (this.#connections.get(stream) !== connection) return;
    action(this.#native());
    this.#afterEvent();
  }

  /**
   * @param {number} stream
   * @param {Connection} connection
   * @param {Uint8Array} bytes
   */
  #receive(stream, connection, bytes) {
    if (connection.finishing) return;
    this.#raise(stream, connection, (native) =>
      withCopy(native, bytes, (copy, size) => native._bp_page_stream_received(stream, copy, size)),
    );
  }

  /** The links deliver what they hold by themselves, after the provider has gone. */
  #endFinished() {
    for (const [stream, { finishing }] of this.#connections) {
      if (finishing) this.#native()._bp_page_stream_ended(stream, true);
    }
  }
}
