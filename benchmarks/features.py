"""Time each feature through its public interface, at a base input size and at ten times that size.

A feature prepares an input and returns the workload to time. Requests use Django's test client, and commands run as
subprocesses. No external provider is called.
"""

import html
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client, override_settings

from benchmarks import inputs
from conversations.models import Message
from dispatch.models import DispatchDecision, Reason
from dispatch.pipeline.engine_loading import warm_up
from dispatch.pipeline.process import process_message_synchronously
from knowledge.intake.models import Proposal
from knowledge.portfolio.loading import load_portfolio
from knowledge.portfolio.models import Lease, Property, User
from propflow.api.models import Token
from propflow.evals.scenarios import PORTFOLIO
from propflow.runtime.web import warm_up_application
from tests.channels import drivers
from tests.fakes import telegram, twilio
from tests.intake.files import build_pdf

Workload = Callable[[], object]
SECRETS = {
    "TWILIO_AUTH_TOKEN": twilio.AUTH_TOKEN,
    "TELEGRAM_WEBHOOK_SECRET": telegram.SECRET,
    "TELEGRAM_BOT_TOKENS": {"TELEGRAM_BOT_TOKEN_JUNIPER": telegram.TOKEN},
    "SES_WEBHOOK_SECRET": "sns:secret",
    "SES_TOPIC_ARNS": [drivers.TOPIC],
    "ELEVENLABS_WEBHOOK_SECRET": drivers.VOICE_SECRET,
}
WARM_UP_SCRIPT = "import django; django.setup(); from dispatch.pipeline.engine_loading import warm_up; warm_up()"
id_sequence = count(1)


@dataclass(frozen=True)
class Feature:
    name: str
    prepare: Callable[[int], Workload]
    base_size: int = 0  # 0 if the feature has no input size.
    unit: str = ""
    rounds: int = 3


def run_benchmark(quick: bool) -> dict[str, Any]:
    rows = []
    with override_settings(**SECRETS):
        for feature in iter_features(quick):
            sizes = [feature.base_size, 10 * feature.base_size] if feature.base_size else [0]
            if feature.rounds > 1:
                feature.prepare(feature.base_size)()  # Warm-up run.
            rounds = [
                [_measure_seconds(feature.prepare(size)) for size in sizes]
                for _ in range(1 if quick else feature.rounds)
            ]
            times = [median(each) for each in zip(*rounds, strict=True)]
            measured = " and ".join(f"{1000 * each:,.0f} ms" for each in times)
            if feature.base_size:
                name = f"{feature.name}, {sizes[0]:,} and {sizes[1]:,} {feature.unit}"
                rows.append((name, f"{measured}, {times[1] / times[0]:.1f} times", "at most 10 times"))
            else:
                rows.append((feature.name, measured, ""))
    return {"rows": rows}


def _measure_seconds(workload: Workload) -> float:
    started = time.perf_counter()
    workload()
    return time.perf_counter() - started


def iter_features(quick: bool) -> Iterator[Feature]:
    load_portfolio(PORTFOLIO)
    warm_up()
    warm_up_application()  # As the web server does.
    admin, _ = User.objects.get_or_create(username="admin", access=User.Access.ADMIN)
    host = {"Host": "127.0.0.1"}
    client = Client(
        headers={**host, "Authorization": f"Bearer {Token.issue('Bench', Token.Scope.values, None, admin)[1]}"}
    )
    client.force_login(admin)
    channels = (
        ("Text", drivers.SmsDriver, 160),
        ("Email", drivers.EmailDriver, 2000),
        ("Telegram", drivers.TelegramDriver, 400),
        ("Call", drivers.VoiceDriver, 1000),
    )
    for name, driver, base_size in channels:
        prepare_post = partial(prepare_webhook, driver(Client(headers=host)))
        yield Feature(f"{name} webhook", prepare_post, base_size, "characters", 9)
        yield Feature(
            "  then screened and dispatched", partial(prepare_dispatch, prepare_post), base_size, "characters", 5
        )
    yield Feature("API: post a message", partial(prepare_api_message, client), 500, "characters", 9)
    yield Feature("API: sync a resident", partial(prepare_api_person_sync, client), 2, "leases", 9)
    yield Feature(
        "API: update knowledge", partial(prepare_api_knowledge_update, client), 10, "policies and as many homes"
    )
    for kind in ("csv", "xlsx"):
        yield Feature(
            f"Preview and import residents, {kind}", partial(prepare_resident_import, client, kind), 300, "rows"
        )
    yield Feature("Preview and import knowledge", partial(prepare_fee_import, client), 20, "properties")
    for kind in ("txt", "pdf"):
        yield Feature(f"Document intake, {kind}", partial(prepare_document_intake, client, kind), 30, "clauses")
    yield Feature("Start-up: propflow help", lambda _: partial(run_python, "manage.py", "help"))
    yield Feature("Start-up and a cached engine load", lambda _: partial(run_python, "-c", WARM_UP_SCRIPT))
    yield Feature("Replay", prepare_replay, 30 if quick else 300, "scenarios", 1)
    yield Feature("Gauntlet", lambda _: prepare_gauntlet(), rounds=1)
    yield Feature(
        "Gauntlet on a property",
        lambda fees: prepare_gauntlet("--property", create_property_with_fees(fees)),
        3,
        "custom fees",
        1,
    )
    if not quick:
        yield Feature("Start-up and a first engine load, which trains it", lambda _: load_uncached_engine, rounds=1)


def assert_status(status: int, response: Any) -> Any:
    assert response.status_code == status, (
        f"{response.request['PATH_INFO']}: {response.status_code} {response.text[:300]}"
    )
    return response


def create_property() -> Property:
    number = next(id_sequence)
    return Property.objects.create(slug=f"bench-{number}", name=f"Bench Court {number}")


def prepare_webhook(driver: Any, characters: int) -> Workload:
    Message.objects.filter(status__in=Message.WAITING).update(status=Message.Status.DONE)
    payload = driver.build_payload(inputs.generate_text(characters))
    return lambda: assert_status(200, driver.post(payload))


def prepare_dispatch(prepare_post: Callable[[int], Workload], characters: int) -> Workload:
    prepare_post(characters)()
    message = Message.objects.get(status=Message.Status.RECEIVED)
    assert message.conversation
    message.conversation.replies_count = 0  # Reset the hourly reply limit, which would skip most work.
    message.conversation.save()

    def run_workload() -> None:
        process_message_synchronously(message)
        decided = DispatchDecision.objects.filter(trace_id=message.trace_id).exclude(reason=Reason.FAIL_OPEN)
        assert decided.exists(), "The message was not dispatched, or a lane failed."

    return run_workload


def prepare_api_message(client: Client, characters: int) -> Workload:
    body = {"property": "juniper", "sender": drivers.PHONE, "body": inputs.generate_text(characters)}
    return lambda: assert_status(202, client.post("/api/v1/messages", body, "application/json"))


def prepare_api_person_sync(client: Client, leases: int) -> Workload:
    slug = create_property().slug
    lease_entries = [{"property": slug, "unit": str(100 + unit)} for unit in range(leases)]
    body = {"name": "Robin Example", "phones": [f"+1720{3_000_000 + next(id_sequence)}"], "leases": lease_entries}
    return lambda: assert_status(200, client.put(f"/api/v1/people/{slug}", body, "application/json"))


def prepare_api_knowledge_update(client: Client, size: int) -> Workload:
    property = create_property()
    units = [property.units.create(number=str(100 + unit)) for unit in range(size)]
    body = {
        "sections": [{"title": f"Rule {number}", "body": inputs.generate_text(600)} for number in range(size)],
        "units": [{"number": stored_unit.number, "rent": 1500 + stored_unit.pk} for stored_unit in units],
    }
    return lambda: assert_status(
        200, client.patch(f"/api/v1/properties/{property.slug}/knowledge", body, "application/json")
    )


def extract_hidden_field(response: Any, name: str) -> str:
    found = re.search(rf'name="{name}" value="([^"]*)"', assert_status(200, response).text)
    assert found, f"The preview offers no {name}."
    return html.unescape(found[1])


def prepare_resident_import(client: Client, kind: str, size: int) -> Workload:
    property = create_property()
    data = (inputs.encode_csv if kind == "csv" else inputs.encode_xlsx)(inputs.generate_rent_roll(property.name, size))

    def post_upload(**fields: str) -> Any:
        return client.post("/setup/import/", {"file": SimpleUploadedFile(f"roll.{kind}", data), **fields})

    def run_workload() -> None:
        assert_status(302, post_upload(apply="", fingerprint=extract_hidden_field(post_upload(), "fingerprint")))
        assert Lease.objects.filter(unit__property=property).count() == size

    return run_workload


def prepare_fee_import(client: Client, size: int) -> Workload:
    properties = [create_property() for _ in range(size)]
    upload = SimpleUploadedFile(
        "fees.csv", inputs.encode_csv(inputs.generate_fee_grid([each.slug for each in properties]))
    )

    def run_workload() -> None:
        plan = extract_hidden_field(client.post("/knowledge/import/", {"file": upload}), "plan")
        assert_status(302, client.post("/knowledge/import/apply/", {"plan": plan}))
        assert properties[-1].knowledge_edits.exists()

    return run_workload


def prepare_document_intake(client: Client, kind: str, clauses: int) -> Workload:
    property, text = create_property(), inputs.generate_lease_text(clauses)
    upload = SimpleUploadedFile(f"lease.{kind}", build_pdf(text) if kind == "pdf" else text.encode())

    def run_workload() -> None:
        assert_status(200, client.post(f"/knowledge/{property.pk}/documents/", {"file": upload}, follow=True))
        assert Proposal.objects.filter(document__property=property).exists()

    return run_workload


def run_python(*arguments: str, check: bool = True, **environment: str) -> str:
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, check=check, capture_output=True, text=True).stdout


def prepare_replay(size: int) -> Workload:
    path = settings.DATA_DIR / "scenarios.jsonl"
    path.write_text(inputs.generate_scenarios(size))
    return partial(run_python, "manage.py", "replay", str(path))


def create_property_with_fees(size: int) -> str:
    property = create_property()
    for number in range(size):
        property.custom_fees.create(
            name=f"{inputs.NAMES[number % 13]} Hall {1 + number // 13} booking", fee=20 + number
        )
    return property.slug


def prepare_gauntlet(*options: str) -> Workload:
    """Require a JSON report, and ignore the exit status."""
    return lambda: json.loads(run_python("manage.py", "gauntlet", "--json", *options, check=False))["runs"]


def load_uncached_engine() -> None:
    """The embedding model is already downloaded."""
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "models").symlink_to(settings.CACHE_DIR / "models")
        run_python("-c", WARM_UP_SCRIPT, PROPFLOW_CACHE=cache)
