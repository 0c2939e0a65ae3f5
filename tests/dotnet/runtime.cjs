// Connects to a collector as .NET 10 in a page does, and prints its command after ProcessInfo3.
// Usage: node runtime.cjs SOCKET RUNTIME-IDENTIFIER
const { connect } = require("node:net");

const [socket, identifier] = process.argv.slice(2);
const PROCESS_COMMANDS = 4;

function u32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

const text = (value) =>
  Buffer.concat([u32(value.length + 1), Buffer.from(`${value}\0`, "utf16le")]);
const [cookie, pid] = [Buffer.alloc(16, 7), Buffer.concat([u32(763099247), u32(0)])];
const facts = ["/managed", "Unknown", "Unknown", "", "10.0.12", identifier].map(text);
const info = Buffer.concat([u32(1), pid, cookie, ...facts]);

function open() {
  const link = connect(socket);
  link.write(Buffer.concat([Buffer.from("ADVR_V1\0"), cookie, pid, Buffer.alloc(2)]));
  link.once("data", (command) => {
    if (command[16] !== PROCESS_COMMANDS) {
      console.log(command.toString("latin1").replace(/[^ -~]/g, ""));
      link.destroy();
      return;
    }
    const sizeAndSuccess = u32(0x00ff0000 + 20 + info.length);
    const magic = Buffer.from("DOTNET_IPC_V1\0");
    link.end(Buffer.concat([magic, sizeAndSuccess, Buffer.alloc(2), info]));
    open();
  });
}

open();
