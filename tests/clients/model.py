"""A scripted model, behind the two APIs that the clients speak."""

import json
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Thread
from typing import NamedTuple

_numbers = count()
# What each reply reports. The first are neither read from the cache nor written to it.
FRESH, CACHE_WRITTEN, CACHED, OUTPUT = 1_000, 100, 10_000, 10


class Call(NamedTuple):
    """A tool's name, and its input: an object, or text for one of Codex's free-form tools."""

    tool: str
    input: object


class Failure(NamedTuple):
    """An error of the API, which the client is told not to try again."""

    status: int
    kind: str
    message: str = "No more"
    headers: tuple = ()
    more: tuple = ()  # the error's other fields


class Model(ThreadingHTTPServer):
    """A script is a generator. It yields a `Call` or words, and is sent the next request."""

    def __init__(self, listener):
        super().__init__(None, _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.scripts, self.failures = listener, {}, []
        self.writers, self.replies = {}, Counter()  # by name

    def play(self, name, script):
        """It answers the requests below the path `/name`."""
        next(script)
        self.scripts[name] = script

    def play_each(self, name, write_script):
        """Each conversation below the path `/name` gets a new script."""
        self.writers[name] = write_script

    def reply_to(self, name, request):
        try:
            if write_script := self.writers.get(name):
                name = request.get("prompt_cache_key") or request["metadata"]["user_id"]
                if name not in self.scripts:
                    self.play(name, write_script())
            return self.scripts[name].send(request)
        except StopIteration:
            return "Finished."
        except BaseException as failure:
            self.failures.append(failure)
            return "Failed."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        name, _, api = self.path[1:].partition("?")[0].partition("/")
        # A client also asks for a conversation's title: Claude Code with no tools, Codex in words.
        is_a_turn = (
            "Do not answer the" not in str(request["input"])
            if "input" in request
            else request.get("tools")
        )
        reply = self.server.reply_to(name, request) if is_a_turn else "A title"
        if isinstance(reply, Failure):
            self.send_response(reply.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("X-Should-Retry", "false")
            for header in reply.headers:
                self.send_header(*header)
            self.end_headers()
            error = {"type": reply.kind, "message": reply.message, **dict(reply.more)}
            self.wfile.write(json.dumps({"type": "error", "error": error}).encode())
            return
        self.server.replies[name] += 1
        events = _response(reply) if api.endswith("responses") else _message(reply)
        body = "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _message(reply):
    """The events of Anthropic's Messages API."""
    number = next(_numbers)
    usage = {
        "input_tokens": FRESH,
        "cache_creation_input_tokens": CACHE_WRITTEN,
        "cache_read_input_tokens": CACHED,
        "output_tokens": OUTPUT,
    }
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    if is_call := isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}
    start = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    end = {"stop_reason": "tool_use" if is_call else "end_turn"}
    return [
        {"type": "message_start", "message": start | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": usage},
        {"type": "message_stop"},
    ]


def _response(reply):
    """The events of OpenAI's Responses API."""
    number = next(_numbers)
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": reply}],
    }
    if isinstance(reply, Call):
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{number}",
            "name": reply.tool,
            "input": reply.input,
        }
    usage = {
        "input_tokens": FRESH + CACHE_WRITTEN + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED, "cache_write_tokens": CACHE_WRITTEN},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": OUTPUT // 2},
        "total_tokens": FRESH + CACHE_WRITTEN + CACHED + OUTPUT,
    }
    return [
        {"type": "response.created", "response": {"id": f"resp_{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


@contextmanager
def model_on(listener):
    model = Model(listener)
    Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield model
    finally:
        model.shutdown()
    if model.failures:
        raise model.failures[0]
