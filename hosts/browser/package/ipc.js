// The few messages of .NET's diagnostics protocol that the in-page client sends and reads.

/** @import { EventProvider } from "./index.js" */

export const ADVERTISEMENT_BYTES = 34;
export const HEADER_BYTES = 20;

const MAGIC = "DOTNET_IPC_V1\0";
const MAX_MESSAGE_BYTES = 0xffff;
const EVENT_PIPE = 0x02;
const STOP_TRACING = 0x01;
const COLLECT_TRACING_2 = 0x03;
const NETTRACE_FORMAT = 1;
const INFORMATIONAL = 4;

/** @type {(value: number) => number[]} */
const u16 = (value) => [value & 0xff, (value >>> 8) & 0xff];

/** @type {(value: number) => number[]} */
const u32 = (value) => [...u16(value), ...u16(value >>> 16)];

/** @param {string} text */
function counted(text) {
  const units = text ? `${text}\0`.split("") : [];
  return [...u32(units.length), ...units.flatMap((unit) => u16(unit.charCodeAt(0)))];
}

/**
 * @param {number} command
 * @param {number[]} payload
 */
function message(command, payload) {
  const size = HEADER_BYTES + payload.length;
  if (size > MAX_MESSAGE_BYTES) {
    throw new RangeError(`the providers take ${size} bytes, and a command holds 65,535`);
  }
  const magic = new TextEncoder().encode(MAGIC);
  return Uint8Array.from([...magic, ...u16(size), EVENT_PIPE, command, 0, 0, ...payload]);
}

/** @param {EventProvider} provider */
function providerEntry(provider) {
  const [high, low] = provider.keywords ?? [0, 0];
  return [
    ...u32(low),
    ...u32(high),
    ...u32(provider.logLevel ?? INFORMATIONAL),
    ...counted(provider.providerName),
    ...counted(provider.arguments ?? ""),
  ];
}

/** @param {{bufferMegabytes: number, rundown: boolean, providers: EventProvider[]}} request */
export function collectCommand({ bufferMegabytes, rundown, providers }) {
  return message(COLLECT_TRACING_2, [
    ...u32(bufferMegabytes),
    ...u32(NETTRACE_FORMAT),
    Number(rundown),
    ...u32(providers.length),
    ...providers.flatMap(providerEntry),
  ]);
}

/** @param {Uint8Array} sessionId the payload of the reply to collectCommand() */
export function stopCommand(sessionId) {
  return message(STOP_TRACING, [...sessionId]);
}

/**
 * @param {Uint8Array} header
 * @returns {{succeeded: boolean, payloadBytes: number}}
 */
export function readReplyHeader(header) {
  const size = header[14] | (header[15] << 8);
  return { succeeded: header[17] === 0, payloadBytes: size - HEADER_BYTES };
}
