"""A web server that knows nothing of Blockpipe."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def show_home(_path):
    return "home"


def show_user(path):
    name = path.removeprefix("/user/")
    if name == "root":
        return "an administrator"
    number = int(name)
    return f"user {number}"


def delete_everything(_path):
    return "gone"


ROUTES = {"": show_home, "user": show_user, "delete": delete_everything}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, body = 200, ROUTES[self.path.split("/")[1]](self.path)
        except ValueError:
            status, body = 400, "bad request"
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, "ready")
server.serve_forever()
