"""A fake Anthropic Messages API on loopback, for the real SDK to call.

    with use_fake_claude(settings) as claude:
        claude.script(build_classification_response("question", answer="It is $450.", cited=["security_deposit"]))
        claude.always(build_error_response(529))

A response is a function from the request body to (status, JSON or text), so a test can define its own.
"""

import json
from contextlib import contextmanager
from uuid import uuid4

from tests.fakes.server import HANG, FakeServer

MESSAGES_PATH = "/v1/messages"
USAGE = {"input_tokens": 200, "output_tokens": 50, "cache_read_input_tokens": 1800, "cache_creation_input_tokens": 0}


def build_message_response(content, stop_reason="end_turn"):
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": content, "usage": USAGE}
    return lambda body: (200, message | {"model": body["model"], "stop_reason": stop_reason})


def build_text_response(output, stop_reason="end_turn"):
    """Send a string unchanged, and any other `output` as JSON."""
    return build_message_response(
        [{"type": "text", "text": output if isinstance(output, str) else json.dumps(output)}], stop_reason
    )


def build_intent_segment(intent, text="", confidence=0.95, **fields):
    values = {name: ",".join(map(str, value)) if isinstance(value, list) else value for name, value in fields.items()}
    slots = [{"name": name, "value": str(value)} for name, value in values.items()]
    return {"intent": intent, "text": text, "slots": slots, "confidence": confidence}


def build_classification_response(*segments, **fields):
    """Each of `segments` is an intent name or a result of `build_intent_segment`."""
    empty = {"answer": "", "cited": [], "missing": [], "unknown_topics": []}
    return build_text_response(
        {
            "emergency": None,
            "segments": [build_intent_segment(each) if isinstance(each, str) else each for each in segments],
            **empty,
            **fields,
        }
    )


def build_fabricated_response(figure="$1,350", cited=("security_deposit",)):
    return build_classification_response("question", answer=f"That comes to {figure}.", cited=list(cited))


def build_tool_use_response(**arguments_by_name):
    blocks = [
        {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}
        for name, arguments in arguments_by_name.items()
    ]
    return build_message_response(blocks, "tool_use")


def build_error_response(status=529, message="Stand-in failure"):
    return lambda body: (status, {"type": "error", "error": {"type": "api_error", "message": message}})


def build_hanging_response():
    return lambda body: HANG


def parse_request_turn(body):
    """Return the JSON object in the first user message of `body`."""
    return json.loads(body["messages"][0]["content"][-1]["text"])


class FakeClaude(FakeServer):
    """Returns scripted responses in order, then the default response, which is initially HTTP 529.

    `requests` and `request_headers` record each message request. `lifecycle` is that of every model id.
    """

    def __init__(self):
        super().__init__()
        self.request_headers = []
        self.lifecycle = None
        self._scripted = []
        self._default_response = build_error_response()

    def script(self, *responses):
        self._scripted.extend(responses)

    def always(self, response):
        self._default_response = response

    def record(self, request):
        if request.path == MESSAGES_PATH:
            self.request_headers.append(request.headers)
            self.requests.append(json.loads(request.body))

    def answer(self, request):
        if request.path.startswith("/v1/models/") and self.lifecycle:
            return 200, {"type": "model", "lifecycle": self.lifecycle}, {"Content-Type": "application/json"}
        if request.path != MESSAGES_PATH:
            return build_error_response(404)(None)
        response = (self._scripted.pop(0) if self._scripted else self._default_response)(json.loads(request.body))
        if response is HANG:
            return HANG
        status, payload = response
        if isinstance(payload, str):
            return status, payload.encode(), {"Content-Type": "text/html"}
        return status, payload, {"Content-Type": "application/json"}


@contextmanager
def use_fake_claude(settings):
    """Point the settings at a `FakeClaude`. `settings` is pytest-django's fixture."""
    with FakeClaude() as claude:
        # Circuit breakers are cached per API key, so a unique key isolates each test.
        settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_BASE_URL = f"test-{uuid4()}", claude.url
        yield claude
