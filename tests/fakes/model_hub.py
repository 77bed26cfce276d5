"""A fake Hugging Face hub for the real client. It serves the embedding model from this machine's cache."""

import hashlib
import threading

from django.conf import settings

from dispatch.nlp.embeddings import PINNED_REVISIONS, get_embedder
from tests.fakes.server import FakeServer


class FakeModelHub(FakeServer):
    """Requests block while `responding` is clear, and get 403 while `available` is False."""

    def __init__(self, cache_directory):
        super().__init__()
        assert get_embedder(), "EMBEDDING_MODEL must be in the local cache."
        self.model_directory = settings.CACHE_DIR / "models" / settings.EMBEDDING_MODEL
        self.available = True
        self.responding = threading.Event()
        self.responding.set()
        self.environment = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(cache_directory / "huggingface"),
            "HF_TOKEN": "",
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_ETAG_TIMEOUT": "600",
            "PROPFLOW_CACHE": str(cache_directory),
        }

    def list_requested_revisions(self):
        return {request.path.split("/")[4] for request in self.requests if "/resolve/" in request.path}

    def answer(self, request):
        self.responding.wait()
        if not self.available or "/resolve/" not in request.path:
            return 403, {"error": "Forbidden"}
        content = (self.model_directory / request.path.split("/", 5)[5]).read_bytes()
        commit = PINNED_REVISIONS[settings.EMBEDDING_MODEL]
        return 200, content, {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
