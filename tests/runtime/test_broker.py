from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from celery.signals import before_task_publish

from conversations.jobs import Job, publish_jobs
from propflow.celery import app, get_queue_length

THREAD_COUNT = 40  # More than the web, dispatch and delivery threads of one process.


def test_no_job_is_dropped_or_blocked_when_every_thread_publishes_at_once():
    barrier = Barrier(THREAD_COUNT, timeout=60)

    def wait_for_other_threads(**kwargs):
        barrier.wait()  # Each thread holds a pooled connection at this point.

    initial_length = get_queue_length(Job.FETCH_PHOTO)
    before_task_publish.connect(wait_for_other_threads)
    try:
        with ThreadPoolExecutor(THREAD_COUNT) as executor:
            list(executor.map(lambda row_id: publish_jobs([(Job.FETCH_PHOTO, row_id)]), range(THREAD_COUNT)))
    finally:
        before_task_publish.disconnect(wait_for_other_threads)
    with app.connection_for_write() as connection:
        published_count = connection.default_channel.queue_purge(Job.FETCH_PHOTO.value) - initial_length
    assert (barrier.broken, published_count) == (False, THREAD_COUNT)
