// Puts Node's network code between two of our programs. It prints its port, or "ready".
//
//   client URL PATH   takes a provider's connections at the socket PATH, and carries each to URL
//   server PATH       takes a provider's WebSockets, and carries each to the tool at PATH
//   send URL BYTES    sends one message of that size, and prints the code of the close
//   tls PORT          takes TLS with key.pem and cert.pem, and carries it to a loopback port
//
// The line "close" on standard input closes the WebSockets in the middle of a message.
const { readFileSync } = require("node:fs");
const net = require("node:net");
const tls = require("node:tls");
const { WebSocket, WebSocketServer } = require("ws");

const FRAGMENT_BYTES = 7;
const open = new Set();

function sendInFragments(webSocket, bytes) {
  for (let start = 0; start < bytes.length; start += FRAGMENT_BYTES) {
    webSocket.send(bytes.subarray(start, start + FRAGMENT_BYTES), { binary: true, fin: false });
    if (start === 0) webSocket.ping("mid-message");
  }
  webSocket.send(Buffer.alloc(0), { binary: true, fin: true });
}

function join(webSocket, socket) {
  open.add(webSocket);
  socket.on("data", (bytes) => sendInFragments(webSocket, bytes));
  socket.on("error", () => {});
  socket.on("close", () => webSocket.close(1000));
  webSocket.on("message", (bytes) => socket.write(bytes));
  webSocket.once("pong", (payload) => console.log(`pong ${payload}`));
  webSocket.on("close", (code) => {
    console.log(`closed ${code}`);
    open.delete(webSocket);
    socket.end();
  });
}

const modes = {
  client(url, path) {
    const carry = (socket) => {
      const webSocket = new WebSocket(url, ["binary"], { origin: "http://localhost:3000" });
      webSocket.on("open", () => join(webSocket, socket));
      webSocket.on("error", () => socket.destroy());
    };
    net.createServer(carry).listen(path, () => console.log("ready"));
  },
  server(path) {
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0, path: "/diagnostics" });
    server.on("listening", () => console.log(server.address().port));
    server.on("connection", (webSocket) => {
      webSocket.on("error", (error) => console.log(`fault ${error.message}`));
      join(webSocket, net.connect(path));
    });
  },
  send(url, size) {
    const webSocket = new WebSocket(url);
    webSocket.on("open", () => webSocket.send(Buffer.alloc(Number(size))));
    webSocket.on("close", (code, reason) => {
      console.log(`closed ${code} ${reason}`);
      process.exit();
    });
  },
  tls(port) {
    const options = { key: readFileSync("key.pem"), cert: readFileSync("cert.pem") };
    const server = tls.createServer(options, (socket) => {
      socket.on("error", () => {});
      socket.pipe(net.connect(Number(port), "127.0.0.1")).pipe(socket);
    });
    server.listen(0, "127.0.0.1", () => console.log(server.address().port));
  },
};

process.stdin.on("data", () => {
  for (const webSocket of open) {
    webSocket.send(Buffer.alloc(0), { binary: true, fin: false });
    webSocket.close(1001);
  }
});
modes[process.argv[2]](...process.argv.slice(3));
