"""A recording HTTP server on loopback, which a test can make fail or hang."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, STALL = object(), object()


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes


class FakeServer:
    """A context manager. Subclasses give `answer(request) -> (status, JSON or bytes[, headers])`, or HANG."""

    def __init__(self):
        self.requests = []
        self.upcoming = deque()
        self.released = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.fake = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.released.set()
        self.server.shutdown()
        self.server.server_close()

    def record(self, request):
        self.requests.append(request)

    def succeed(self, times=1):
        self.upcoming.extend([None] * times)

    def hang(self, times=1):
        """Accept the next `times` requests and send no response until `released` is set."""
        self.upcoming.extend([HANG] * times)

    def stall(self, times=1):
        """Like `hang`, but send 100 Continue periodically, so that the client's read timeout does not expire."""
        self.upcoming.extend([STALL] * times)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        fake = self.server.fake
        request = Request(self.path, self.headers, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        # Dequeue before recording the request, so that a test that has seen it can script the next response.
        scripted = fake.upcoming.popleft() if fake.upcoming else None
        fake.record(request)
        answer = scripted or fake.answer(request)
        if answer is HANG:
            fake.released.wait()
            return
        if answer is STALL:
            with suppress(ConnectionError):
                while not fake.released.wait(2):
                    self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            return
        status, content, *headers = answer
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(*headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST

    def log_message(self, *args):
        pass
