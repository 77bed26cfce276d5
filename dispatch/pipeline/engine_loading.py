"""Loading the embedding model and the classifiers before the first message needs them."""

import threading

from dispatch import safety
from dispatch.lanes.registry import get_registry
from dispatch.nlp.embeddings import get_embedder, reload_embedder
from dispatch.nlp.language_detection import warm_up_language_model
from dispatch.reasoners import choose

INITIAL_RETRY_SECONDS = 5
MAX_RETRY_SECONDS = 600

# Set by a worker process until `warm_up` has loaded the emergency classifier. Reserved workers must not wait for it.
classifier_loading = threading.Event()


def warm_up() -> None:
    try:
        safety.warm_up_emergency_classifier()
    finally:
        classifier_loading.clear()
    warm_up_language_model()
    safety.warm_up_topic_classifier()
    choose.warm_up_reasoners(get_registry().catalogs.values())


def retry_embedder_until_loaded(stopping: threading.Event) -> None:
    """Retry a failed model load with exponential backoff. Return when it succeeds or `stopping` is set."""
    delay_seconds = INITIAL_RETRY_SECONDS
    while get_embedder() is None and not stopping.wait(delay_seconds):
        reload_embedder(warm_up)
        delay_seconds = min(2 * delay_seconds, MAX_RETRY_SECONDS)
