"""Synchronous access to Temporal. Its client is async and not fork-safe, so it is created on first use."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any

from django.conf import settings
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig

TIMEOUT_SECONDS = 5
_start_lock = threading.Lock()


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="temporal", daemon=True).start()
    return loop


@cache
def _get_runtime() -> Runtime:
    return Runtime(telemetry=TelemetryConfig(logging=None))  # Its own log lines would bypass our formatter.


def submit_coroutine[T](coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    with _start_lock:
        return asyncio.run_coroutine_threadsafe(coroutine, _get_event_loop())


def wait_for_result[T](coroutine: Coroutine[Any, Any, T], timeout: float = TIMEOUT_SECONDS) -> T:
    return submit_coroutine(asyncio.wait_for(coroutine, timeout)).result()


async def connect_to_temporal() -> Client:
    return await Client.connect(
        settings.TEMPORAL_ADDRESS,
        namespace=settings.TEMPORAL_NAMESPACE,
        api_key=settings.TEMPORAL_API_KEY or None,
        tls=settings.TEMPORAL_TLS,
        runtime=_get_runtime(),
    )
