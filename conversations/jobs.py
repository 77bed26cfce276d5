"""Celery jobs. A job carries only a row id, so the sweep can replace one that is lost."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import StrEnum
from functools import partial

from celery import current_app
from django.db import transaction

logger = logging.getLogger(__name__)


class Job(StrEnum):
    """Celery task names, which are also the queue names. Each task takes one id."""

    SCREEN = "propflow.screen"  # A message id. Runs on reserved workers.
    SCREEN_DEFERRED = "propflow.screen_deferred"  # The id of a message that a reserved worker could not finish.
    DISPATCH = "propflow.dispatch"  # A conversation id.
    DELIVER = "propflow.deliver"  # An outbox row id.
    DELIVER_URGENT = "propflow.deliver_urgent"  # The row id of a page or a safety reply. Runs on reserved workers.
    FETCH_PHOTO = "propflow.fetch_photo"  # A photo id.


JobRequest = tuple[Job, int]
_jobs_disabled = ContextVar("jobs_disabled", default=False)
_job_buffer: ContextVar[list[JobRequest] | None] = ContextVar("job_buffer", default=None)


def enqueue_job(job: Job, row_id: int, *, delay_seconds: float = 0) -> None:
    """Publish the job when the current transaction commits. A delayed job occupies a worker slot while it waits."""
    if not _jobs_disabled.get():
        transaction.on_commit(partial(_publish_or_buffer_job, (job, row_id), delay_seconds))


@contextmanager
def collect_jobs() -> Iterator[None]:
    """Publish the enclosed transaction's jobs as a batch, so an unreachable broker costs one connection timeout."""
    requests: list[JobRequest] = []
    token = _job_buffer.set(requests)
    try:
        yield
    finally:
        _job_buffer.reset(token)
        if requests:
            with _log_broker_error():
                publish_jobs(requests)


@contextmanager
def disable_jobs() -> Iterator[None]:
    """Make `enqueue_job` a no-op, for callers that run the stages synchronously."""
    token = _jobs_disabled.set(True)
    try:
        yield
    finally:
        _jobs_disabled.reset(token)


def publish_jobs(requests: Sequence[JobRequest]) -> None:
    """Raises if the broker is unreachable."""
    for request in requests:
        _send_task(request)


def _publish_or_buffer_job(request: JobRequest, delay_seconds: float) -> None:
    with _log_broker_error():
        if delay_seconds:
            _send_task(request, delay_seconds)
        elif (buffer := _job_buffer.get()) is None:
            publish_jobs([request])
        else:
            buffer.append(request)


def _send_task(request: JobRequest, delay_seconds: float | None = None) -> None:
    job, row_id = request
    current_app.send_task(job.value, args=[row_id], countdown=delay_seconds, ignore_result=True, retry=False)


@contextmanager
def _log_broker_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        logger.warning("The broker is unreachable (%s); the sweep will enqueue the job.", type(error).__name__)
