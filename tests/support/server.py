"""A real HTTP server with scripted answers, for faults and for looking at the wire."""

import contextlib
import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    body: object = None
    """JSON, or bytes to send as they are. `None` drops the connection."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay_s: float = 0
    raw: bool = False
    """The body is all that is sent, with no status line or headers of ours."""


def completion(content, finish_reason="stop", *, usage=None, delay_s=0.0, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish_reason}
    usage = usage or {"prompt_tokens": 10, "completion_tokens": 2}
    return Answer({"model": "scripted", "choices": [choice], "usage": usage}, delay_s=delay_s)


def in_turn(texts):
    """A `respond` that gives these replies one after another, at either endpoint."""
    left = iter(texts)

    def respond(request):
        answer = completion(text := next(left))
        if "prompt" in request:
            answer.body["choices"] = [{"text": text, "finish_reason": "stop"}]
        return answer

    return respond


def text_of(request):
    contents = (message["content"] or "" for message in request["messages"])
    return "\n".join(c if isinstance(c, str) else "".join(part.get("text", "") for part in c) for c in contents)


def refusal(status, message, **headers):
    return Answer({"error": {"message": message}}, status, {k.replace("_", "-"): v for k, v in headers.items()})


class ScriptedServer:
    """Answers a POST with the next of `queued`, or else with `respond(request)`. A GET looks in `pages`."""

    def __init__(self, port=0):
        self.queued = []
        self.respond = lambda request: completion("MOVE_FORWARD")
        self.pages = {"/v1/models": Answer({"data": [{"id": "scripted"}]})}
        self.default_page = Answer(b"", 404)
        self.posts = {}
        """Paths with an answer of their own, as a function of the request."""
        self.requests = []
        self.headers = {}
        """Of the last request."""
        self.seen = []
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.scripted = self
        self.root = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError | json.JSONDecodeError):  # The client was killed.
            super().handle_error(*details)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        scripted = self.server.scripted
        self._send(scripted.pages.get(self.path.partition("?")[0], scripted.default_page))

    do_HEAD = do_GET

    def do_POST(self):
        scripted = self.server.scripted
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in scripted.posts:
            return self._send(scripted.posts[self.path](request))
        scripted.requests.append(request)
        self._send(scripted.queued.pop(0) if scripted.queued else scripted.respond(request))

    def _send(self, answer):
        self.server.scripted.seen.append((self.path, self.headers.get("Authorization")))
        self.server.scripted.headers = self.headers
        time.sleep(answer.delay_s)
        if answer.body is None:
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        with contextlib.suppress(ConnectionError):
            if answer.raw:
                self.wfile.write(body)
                return
            self.send_response(answer.status)
            for name, value in {"Content-Type": "application/json", **answer.headers}.items():
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
