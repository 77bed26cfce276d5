"""The Celery app. Each job has a queue of its own, so a slow job type never blocks another."""

from typing import Any

from celery import Celery
from django.conf import settings

from conversations.jobs import Job


def _build_configuration() -> dict[str, Any]:
    # Publishing fails fast when Redis is unreachable: the message is stored, and the sweep enqueues its job.
    redis = {"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5}
    # The sweep also replaces a job that is lost with its worker, so Redis need not track unacknowledged jobs.
    redis["ack_emulation"] = False
    return {
        "broker_url": settings.REDIS_URL or "memory://localhost/",
        "broker_transport_options": redis if settings.REDIS_URL else {"polling_interval": 0.005},
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        # Connections open on demand. The limit exceeds a process's thread count, so no publisher waits for one.
        "broker_pool_limit": 200,
        "task_routes": {job.value: {"queue": job.value} for job in Job},
        "task_ignore_result": True,
        # No prefetch limit: `propflow.runtime.workers.TaskLimiter` applies back pressure instead.
        "worker_prefetch_multiplier": 0,
        "worker_enable_remote_control": False,
    }


def create_app() -> Celery:
    # Celery's Django fix-up would reconnect to the database for every task; ours keep their connections.
    celery_app = Celery("propflow", set_as_current=False, fixups=[])
    celery_app.add_defaults(_build_configuration)
    return celery_app


app = create_app()
app.set_default()


def get_queue_length(job: Job) -> int:
    """Raises if the broker is unreachable."""
    with app.connection_for_write() as connection:
        return connection.default_channel.queue_declare(job.value).message_count


def is_broker_available() -> bool:
    try:
        get_queue_length(Job.SCREEN)
    except Exception:
        return False
    return True
