// A connection whose other end is in the same page.

/** @import { Link, LinkEvents } from "./links.js" */

/**
 * Bytes count as queued until the running task ends. A computation that never yields therefore
 * meets the same back-pressure as with a stalled socket, and memory stays bounded.
 * @implements {Link}
 */
export class PageLink {
  #events;
  /** @type {Uint8Array<ArrayBuffer>[]} */
  #pieces = [];
  #queued = 0;
  #closed = false;
  #wakeReader = () => {};

  /** @param {LinkEvents} events */
  constructor(events) {
    this.#events = events;
    queueMicrotask(events.opened);
  }

  /** @param {Uint8Array<ArrayBuffer>} bytes */
  send(bytes) {
    this.#pieces.push(bytes);
    if (this.#queued === 0) {
      queueMicrotask(() => {
        this.#queued = 0;
        this.#events.drained();
      });
    }
    this.#queued += bytes.length;
    this.#wakeReader();
  }

  queuedBytes() {
    return this.#queued;
  }

  close() {
    if (!this.#closed) queueMicrotask(() => this.#events.ended(true));
    this.#closed = true;
    this.#wakeReader();
  }

  // What follows is the client's end.

  get closed() {
    return this.#closed;
  }

  /** @param {Uint8Array} bytes */
  write(bytes) {
    queueMicrotask(() => this.#events.received(bytes));
  }

  /** @param {number} size */
  async read(size) {
    const bytes = new Uint8Array(size);
    for (let filled = 0; filled < size; ) {
      await this.#until(() => this.#pieces.length > 0);
      const piece = this.#pieces.shift();
      if (!piece) throw new Error("the Lua state was closed");
      const wanted = piece.subarray(0, size - filled);
      bytes.set(wanted, filled);
      filled += wanted.length;
      if (wanted.length < piece.length) this.#pieces.unshift(piece.subarray(wanted.length));
    }
    return bytes;
  }

  async readToEnd() {
    await this.#until(() => false);
    return this.#pieces;
  }

  /** @param {() => boolean} condition */
  async #until(condition) {
    while (!this.#closed && !condition()) {
      await new Promise((resolve) => {
        this.#wakeReader = () => resolve(undefined);
      });
    }
  }
}
