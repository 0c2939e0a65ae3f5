// Carries one of the provider's connections over the browser's WebSocket.

/** @import { Link, LinkEvents } from "./links.js" */

// A WebSocket has no event for an emptied queue.
const DRAIN_POLL_MILLISECONDS = 10;
const NORMAL_CLOSURE = 1000;

/** @implements {Link} */
export class WebSocketLink {
  #socket;
  #events;
  /** @type {Uint8Array<ArrayBuffer>[]} what was sent while it was still opening */
  #early = [];
  #closing = false;
  #watching = false;

  /**
   * @param {string} address
   * @param {LinkEvents} events
   */
  constructor(address, events) {
    this.#events = events;
    this.#socket = new WebSocket(address);
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onopen = () => this.#opened();
    this.#socket.onmessage = ({ data }) => {
      if (data instanceof ArrayBuffer) events.received(new Uint8Array(data));
    };
    this.#socket.onclose = ({ wasClean }) => events.ended(wasClean);
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes */
  send(bytes) {
    if (this.#socket.readyState === WebSocket.CONNECTING) this.#early.push(bytes);
    else if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(bytes);
    this.#watchQueue();
  }

  queuedBytes() {
    return this.#early.reduce((sum, bytes) => sum + bytes.length, this.#socket.bufferedAmount);
  }

  close() {
    this.#closing = true;
    if (this.#early.length === 0) this.#socket.close(NORMAL_CLOSURE);
  }

  #opened() {
    for (const bytes of this.#early.splice(0)) this.send(bytes);
    if (this.#closing) this.close();
    else this.#events.opened();
  }

  #watchQueue() {
    if (this.#watching) return;
    this.#watching = true;
    setTimeout(() => {
      this.#watching = false;
      if (this.#socket.readyState !== WebSocket.OPEN) return;
      if (this.queuedBytes() > 0) this.#watchQueue();
      else this.#events.drained();
    }, DRAIN_POLL_MILLISECONDS);
  }
}
