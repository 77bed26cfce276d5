"""Back pressure and draining, through the Celery signals that a worker sends."""

import threading
import time
from types import SimpleNamespace

import pytest
from celery.signals import task_postrun, task_received

from conversations.jobs import Job
from propflow.runtime.workers import TaskLimiter
from tests.fakes.polling import wait_until

TASK = SimpleNamespace(name=Job.FETCH_PHOTO.value)


@pytest.fixture
def limiter():
    limiter = TaskLimiter(Job.FETCH_PHOTO, 1, threading.Event())
    yield limiter
    task_received.disconnect(limiter.acquire_slot)
    task_postrun.disconnect(limiter.release_slot)


def assert_blocks_until_the_running_task_ends(function):
    task_received.send(None, request=TASK)
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    thread.join(0.2)
    assert thread.is_alive()
    task_postrun.send(None, task=TASK)
    wait_until(lambda: not thread.is_alive())


def test_a_consumer_takes_no_job_while_every_thread_is_busy(limiter):
    assert_blocks_until_the_running_task_ends(lambda: task_received.send(None, request=TASK))


def test_shutdown_waits_for_a_running_job(limiter):
    assert_blocks_until_the_running_task_ends(lambda: limiter.wait_until_idle(time.monotonic() + 600))
