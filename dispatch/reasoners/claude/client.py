"""Requests to Anthropic, with one deadline per exchange, a short code for each error, and usage accounting."""

import json
import time
from collections import Counter
from functools import cache
from typing import TYPE_CHECKING, Any

from django.conf import settings
from pydantic import BaseModel, ValidationError

from dispatch.enums import EmergencyKind
from dispatch.reasoners.claude.prompt_data import load_prompt_data
from dispatch.reasoners.types import Usage

if TYPE_CHECKING:
    from anthropic import Anthropic, APIStatusError
    from anthropic.types import Message


MAX_TOKENS = 4000  # Includes thinking tokens.
CHARACTERS_PER_TOKEN = 3.5
TOOL_PREAMBLE_TOKENS = 350  # The API's own instructions for tool use.
MAX_PHOTO_DIMENSION = 512
PHOTO_TOKENS = MAX_PHOTO_DIMENSION * MAX_PHOTO_DIMENSION // 750
ERROR_CODE_BY_STATUS = {
    401: "bad_key",
    402: "unpaid",
    403: "bad_key",
    404: "unknown_model",
    429: "rate_limited",
    529: "overloaded",
}
# These account errors have the same status and type as an invalid request, so only their text identifies them.
ERROR_CODE_BY_PHRASE = {
    "credit balance": "no_credit",
    "anthropic-workspace-id": "no_workspace",
    "usage limit": "spend_limit",
    "spend_limit": "spend_limit",
}
ERROR_CODE_BY_STOP_REASON = {"refusal": "refusal", "max_tokens": "cut_off", "model_context_window_exceeded": "cut_off"}


class ClaudeError(Exception):
    """A failed exchange. `is_outage` is true if the next request would probably fail too."""

    def __init__(self, code: str, *, is_outage: bool = False) -> None:
        super().__init__(code)
        self.code = code
        self.is_outage = is_outage
        self.usage: Usage | None = None  # Usage up to the error.
        self.emergency: EmergencyKind | None = None  # From any response received before the error.


@cache
def _create_client(api_key: str, base_url: str, workspace_id: str) -> Anthropic:
    from anthropic import Anthropic

    return Anthropic(
        api_key=api_key,
        base_url=base_url or "https://api.anthropic.com",
        default_headers={"anthropic-workspace-id": workspace_id} if workspace_id else None,
        max_retries=0,  # The SDK sleeps for the whole Retry-After interval, so falling back is faster.
    )


def get_anthropic_client() -> Anthropic:
    return _create_client(settings.ANTHROPIC_API_KEY, settings.ANTHROPIC_BASE_URL, settings.ANTHROPIC_WORKSPACE_ID)


def is_haiku(model: str) -> bool:
    return "haiku" in model.lower()


def estimate_tokens(body: dict[str, Any]) -> int:
    """Estimate a request's input tokens from the length of its JSON."""
    tools = body.get("tools")
    prefix_tokens = _estimate_json_tokens([body["system"], tools, body["schema"]])
    return prefix_tokens + (TOOL_PREAMBLE_TOKENS if tools else 0) + estimate_message_tokens(body["messages"])


def estimate_message_tokens(messages: list[dict[str, Any]]) -> int:
    """Estimate the tokens after the last cache mark."""
    blocks = [block for message in messages for block in message["content"]]
    text_blocks = [block for block in blocks if block["type"] != "image"]
    return _estimate_json_tokens(text_blocks) + (len(blocks) - len(text_blocks)) * PHOTO_TOKENS


def _estimate_json_tokens(value: Any) -> int:
    return round(len(json.dumps(value, ensure_ascii=False, separators=(",", ":"))) / CHARACTERS_PER_TOKEN)


def build_text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


class Exchange:
    """The requests of one turn, which share `timeout` seconds."""

    def __init__(self, model: str, timeout: float, max_tokens: int = MAX_TOKENS) -> None:
        self.client = get_anthropic_client()
        self.model = model
        self.max_tokens = max_tokens
        self.deadline = time.monotonic() + timeout
        self.call_count = 0
        self.tokens: Counter[str] = Counter()
        self.steps: list[dict[str, Any]] = []
        self.response_texts: list[str] = []  # Includes responses that `send_request` rejected.

    def send_request(self, body: dict[str, Any]) -> Message:
        """Send `body` (system, messages, schema, optional tools). Return a message that is complete or calls tools."""
        step: dict[str, Any] = {"step": "request", "estimated_tokens": estimate_tokens(body)}
        self.steps.append(step)
        start_time = time.monotonic()
        try:
            message = self._create_message(body)
        finally:
            step["ms"] = round((time.monotonic() - start_time) * 1000)
        try:
            self.response_texts.append(_join_text_blocks(message))
            usage = message.usage
            tokens = {
                "input": int(usage.input_tokens),
                "output": int(usage.output_tokens),
                "cache_read": int(usage.cache_read_input_tokens or 0),
                "cache_write": int(usage.cache_creation_input_tokens or 0),
            }
            step |= {"stop": message.stop_reason, "blocks": [block.type for block in message.content], "tokens": tokens}
        except AttributeError, TypeError, ValueError:  # The SDK does not validate a 200, such as a proxy's HTML page.
            raise ClaudeError("malformed", is_outage=True) from None
        self.call_count += 1
        self.tokens.update(tokens)
        if message.stop_reason not in ("end_turn", "tool_use"):
            raise ClaudeError(ERROR_CODE_BY_STOP_REASON.get(str(message.stop_reason), "malformed"))
        return message

    def _create_message(self, body: dict[str, Any]) -> Message:
        import anthropic

        remaining_seconds = self.deadline - time.monotonic()
        if remaining_seconds <= 0:
            raise ClaudeError("timeout", is_outage=True)
        output_config: Any = {"format": {"type": "json_schema", "schema": body["schema"]}}
        if not is_haiku(self.model):  # Haiku 4.5 rejects `effort`.
            output_config["effort"] = "low"
        try:
            return self.client.messages.create(
                model=self.model,
                max_tokens=self.max_tokens,
                system=body["system"],
                messages=body["messages"],
                tools=body.get("tools") or anthropic.omit,
                output_config=output_config,
                timeout=remaining_seconds,
            )
        # `from None`, because an SDK error can quote the request, which contains the sender's text.
        except anthropic.APITimeoutError:
            raise ClaudeError("timeout", is_outage=True) from None
        except anthropic.APIStatusError as error:
            raise _convert_status_error(error) from None
        except anthropic.APIConnectionError:
            raise ClaudeError("unreachable", is_outage=True) from None
        except anthropic.APIError, ValueError:
            raise ClaudeError("malformed") from None

    def compute_usage(self) -> Usage:
        prices = load_prompt_data("prices")
        price = next((prices[family] for family in prices if family in self.model), prices["sonnet"])
        cost = sum(count * price[kind] for kind, count in self.tokens.items()) / 1_000_000
        return Usage(
            "claude",
            self.model,
            self.call_count,
            model=self.model,
            tokens=dict(self.tokens),
            cost=cost,
            steps=tuple(self.steps),
        )


def _convert_status_error(error: APIStatusError) -> ClaudeError:
    description = f"{error.error_code} {error.api_message}".lower()
    for phrase, code in ERROR_CODE_BY_PHRASE.items():
        if phrase in description:
            return ClaudeError(code, is_outage=True)
    code = ERROR_CODE_BY_STATUS.get(error.status_code, f"http_{error.status_code}")
    return ClaudeError(code, is_outage=error.status_code not in (400, 413))


def _join_text_blocks(message: Message) -> str:
    return "".join(block.text or "" for block in message.content if block.type == "text")


def parse_claude_response[Model: BaseModel](message: Message, response_model: type[Model]) -> Model:
    try:
        return response_model.model_validate_json(_join_text_blocks(message))
    except ValidationError:
        raise ClaudeError("malformed") from None


def query_claude[Model: BaseModel](
    system: str, prompt: str, response_model: type[Model], *, timeout: float = 60, max_tokens: int = MAX_TOKENS
) -> Model:
    """Send one request to the configured model, and parse the response as `response_model`. Raise ClaudeError."""
    from anthropic import transform_schema

    messages = [{"role": "user", "content": [build_text_block(prompt)]}]
    body = {"system": system, "messages": messages, "schema": transform_schema(response_model)}
    message = Exchange(settings.CLAUDE_MODEL, timeout, max_tokens).send_request(body)
    return parse_claude_response(message, response_model)
