"""A real server whose embedding model is not cached yet, with the real Hugging Face client and a fake hub."""

from contextlib import suppress

import pytest
import requests

from dispatch.nlp.embeddings import PINNED_REVISIONS
from tests.fakes.model_hub import FakeModelHub
from tests.fakes.polling import wait_until
from tests.fakes.twilio import FakeTwilio

TASHA, BILL = "+15125550110", "+15125550113"
CLASSIFIER_ONLY_EMERGENCY = "An old man is lying in the lobby and isn't moving."
PRINT_IS_LOADED = "from dispatch.nlp.embeddings import get_embedder; print(get_embedder() is not None)"


@pytest.fixture
def hub(tmp_path, settings):
    with FakeModelHub(tmp_path) as fake:
        (settings.CACHE_DIR / "classifiers").mkdir(exist_ok=True)
        (tmp_path / "classifiers").symlink_to(settings.CACHE_DIR / "classifiers")  # Avoids retraining in each test.
        yield fake
        fake.responding.set()


def get_health_status(server):
    with suppress(requests.RequestException):
        return server.get("/healthz").status_code


def test_phrase_rules_page_during_the_download_and_the_classifier_runs_after_it(make_server, hub):
    hub.responding.clear()
    with FakeTwilio() as twilio:
        server = make_server(**twilio.environment, **hub.environment)
        server.spawn("serve", "--port", str(server.port))
        wait_until(lambda: get_health_status(server) and hub.requests, timeout=120)
        for body in ("hello", "is anyone there", CLASSIFIER_ONLY_EMERGENCY):
            server.send_sms(BILL, body)
        server.send_sms(TASHA, "I smell gas")
        wait_until(lambda: any("I smell gas" in sent["Body"] and sent["To"] != TASHA for sent in twilio.sent))
        assert (get_health_status(server), twilio.get_texts_to(BILL)) == (503, [])

        hub.responding.set()
        wait_until(lambda: any("911" in body for body in twilio.get_texts_to(BILL)), timeout=600)
        wait_until(lambda: get_health_status(server) == 200, timeout=600)
    assert hub.list_requested_revisions() == set(PINNED_REVISIONS.values())


def test_a_failed_download_is_retried_while_the_server_is_healthy(make_server, hub):
    hub.available = False
    server = make_server(**hub.environment).start()
    assert not server.get("/readyz").json()["engine"]
    hub.available = True
    wait_until(lambda: server.get("/readyz").json()["engine"], timeout=600)


def test_a_custom_model_comes_from_its_default_branch_and_then_from_the_cache(make_server, hub):
    server = make_server(**hub.environment, EMBEDDING_MODEL="example/custom")
    assert (server.run_python(PRINT_IS_LOADED), hub.list_requested_revisions()) == ("True", {"main"})
    hub.requests.clear()
    assert (server.run_python(PRINT_IS_LOADED), hub.requests) == ("True", [])
