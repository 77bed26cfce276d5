"""The resident memory of one real `propflow worker`, as it dispatches a mixed stream of messages from Redis.

This process replaces the web server and the reserved worker. No channel or Temporal is configured, so
nothing is sent.
"""

import os
import subprocess
import sys
import time
from typing import Any

import psutil

from benchmarks.traffic import TrafficGenerator
from conversations.jobs import Job, enqueue_job
from conversations.models import Message
from dispatch.pipeline.recovery import find_stalled_jobs
from dispatch.pipeline.screen import run_message_screening
from propflow.celery import get_queue_length
from tests.fakes.polling import wait_until

SAMPLE_COUNT = 10
MESSAGES_PER_SENDER = 40


def run_benchmark(quick: bool) -> dict[str, Any]:
    total = 1000 if quick else 50_000
    senders = max(20, total // 5 // MESSAGES_PER_SENDER)
    traffic, sizes = TrafficGenerator(senders), []
    kinds = (*traffic.by_state, *traffic.by_engine)
    with subprocess.Popen([sys.executable, "manage.py", "worker"], env=os.environ | {"LOG_LEVEL": "ERROR"}) as worker:
        try:
            for _ in range(SAMPLE_COUNT):
                for _ in range(total // SAMPLE_COUNT // len(kinds) // senders):
                    # Each sender writes once, then waits for the answer.
                    for kind in kinds * senders:
                        run_message_screening(kind.send().pk)
                    wait_until(_poll_dispatch_completion, timeout=600)
                sizes.append(psutil.Process(worker.pid).memory_info().rss / 1e6)
        finally:
            worker.terminate()
    done = Message.objects.filter(status=Message.Status.DONE).count()
    measured = f"{max(sizes):.0f} MB at most; {sizes[1]:.0f} MB a fifth of the way in, {sizes[-1]:.0f} MB at the end"
    return {"worker_mb": max(sizes), "rows": [(f"One worker over {done:,} messages", measured, "under 400 MB, flat")]}


def _poll_dispatch_completion() -> bool:
    """Return whether all messages are dispatched. Re-enqueue stalled jobs, because no sweep is running."""
    if not Message.objects.filter(status__in=Message.WAITING).exists():
        return True
    time.sleep(0.5)
    if not get_queue_length(Job.DISPATCH):
        for job, row_id in find_stalled_jobs():
            enqueue_job(job, row_id)
    return False
