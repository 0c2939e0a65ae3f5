"""A web server that remembers every visit. Each line of input makes it serve a thousand."""

import http.client
import http.server
import sys
import threading


class Visit:
    def __init__(self):
        self.body = bytes(20_000)


class Shop:
    def __init__(self):
        self.visits = []


shop = Shop()


def remember():
    shop.visits.append(Visit())


def render(size=100_000):
    return b"x" * size


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        remember()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(render())

    def log_message(self, *_):
        pass


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
for _ in sys.stdin:
    for _ in range(1000):
        client = http.client.HTTPConnection(*server.server_address)
        client.request("GET", "/")
        client.getresponse().read()
        client.close()
    print("served", flush=True)
