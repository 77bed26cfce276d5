"""The trace ID of the message being processed, which is added to every log line."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current_trace: ContextVar[str] = ContextVar("current_trace", default="")


@contextmanager
def bind_trace_id(trace_id: str) -> Iterator[None]:
    token = current_trace.set(trace_id)
    try:
        yield
    except Exception as error:
        vars(error).setdefault("trace_id", trace_id)  # A caller logs it after `current_trace` is reset.
        raise
    finally:
        current_trace.reset(token)
