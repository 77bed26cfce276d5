"""Compares each page and API list at 1,000,000 decisions and messages with the same page at 10,000.

Requests run through Django's full stack in this process, alternating between the two databases. The reported ratio is
the slowest page's median time on the large database divided by its median on the small one.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from statistics import median
from typing import Any

from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.test import Client
from django.utils import timezone

from benchmarks.dataset import FIRST_MANAGER_ID, PROPERTIES_PER_MANAGER, PROPERTY_COUNT, add_history, add_portfolio
from conversations.inbound.photos import list_due_photo_ids
from conversations.models import Conversation, HandOff, Verification
from conversations.outbound.scheduling import iter_due_outbound
from dispatch.models import DispatchDecision
from dispatch.pipeline.recovery import find_stalled_jobs
from dispatch.pipeline.scheduled_jobs import run_due_work
from dispatch.work.models import Emergency, Tour, Turnover, WorkOrder
from knowledge.portfolio.models import Property, User
from propflow.api.models import Token

SMALL_SIZE, LARGE_SIZE = 10_000, 1_000_000
MAX_GROWTH_RATIO = 1.5
MAX_REPORTED_PAGES = 8
# Each URL path is followed by its filters. Names in braces are placeholders for rows at the manager's properties.
PAGES = """
    /
    /counts/
    /today/charts/
    /conversations/ tab=unread tab=waiting tab=failed property=1 q=faucet q=Okafor q=zebra q={phone}
    /conversations/{conversation}/
    /decisions/ property=1 reason=emergency_phrase tier=prospect&channel=email confidence=0.5 engine=claude&rung=safety
    /decisions/ conversation={conversation} q=WO-{order} until={last_month} unit=101
    /decisions/{trace}/
    /emergencies/ tab=handled tab=handled&q=a
    /emergencies/{emergency}/
    /hand-offs/ tab=overdue tab=closed tab=closed&reason=office tab=closed&q=faucet
    /hand-offs/{hand_off}/
    /verifications/ tab=decided tab=decided&q=zebra
    /verifications/{claim}/
    /work-orders/ tab=pressing tab=ended tab=all tab=all&property=1 tab=all&priority=urgent tab=all&status=accepted
    /work-orders/ tab=all&q=faucet tab=all&q=WO-{order}
    /work-orders/{order}/
    /turnovers/ tab=completed tab=completed&q=zebra
    /turnovers/{turnover}/
    /tours/ tab=completed tab=completed&q=zebra
    /tours/{tour}/
    /knowledge/
    /knowledge/1/
    /knowledge/1/gaps/
    /lab/
    /setup/
    /setup/people/ q=Okafor
    /api/v1/decisions property=p1 work_order={order} trace_id={trace} test=true
    /api/v1/work-orders property=p1&limit=50 status=open&limit=10 updated_since={last_month}&limit=10
    /api/v1/verifications?limit=50 status=pending&limit=10
    /api/v1/people
    /api/v1/properties
"""
ADMIN_PAGES = ["/setup/strays/", "/evaluations/"]


@dataclass
class Case:
    name: str
    calls: list[tuple[BaseDatabaseWrapper, Callable[[], int]]]  # Small, then large. Returns the response size.
    times: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))

    def warm_up(self) -> None:
        sizes = []
        for connections["default"], call in self.calls:
            sizes.append(call())
        assert max(sizes) <= 1.5 * min(sizes) + 100, f"{self.name} differs in response size: {sizes} bytes."

    def measure(self, rounds: int) -> None:
        for round_index in range(rounds):
            for side in (round_index % 2, 1 - round_index % 2):
                connections["default"], call = self.calls[side]
                started = time.perf_counter()
                call()
                self.times[side].append(1000 * (time.perf_counter() - started))

    @property
    def growth(self) -> float:
        return median(self.times[1]) / median(self.times[0])

    def __str__(self) -> str:
        return f"{self.growth:.2f} ({median(self.times[0]):.1f} to {median(self.times[1]):.1f} ms)"


def run_benchmark(quick: bool) -> dict[str, Any]:
    add_portfolio()
    databases = [create_populated_database(size) for size in (SMALL_SIZE, LARGE_SIZE)]
    pages, sweep = (
        build_cases(databases),
        Case("The sweep's look for due work", [(each, _run_sweep) for each in databases]),
    )
    for case in (*pages, sweep):
        case.warm_up()
        case.measure(3 if quick else 15)
    # The maximum over many short samples is noisy, so sample the slowest page until it has enough rounds.
    while len((worst := max(pages, key=lambda case: case.growth)).times[0]) < (27 if quick else 55):
        worst.measure(4)
    sweep.measure(10)
    pages.sort(key=lambda case: -case.growth)
    title = (
        f"Slowest growth of {len(pages)} pages, {SMALL_SIZE:,} to {LARGE_SIZE:,} messages, {PROPERTY_COUNT} properties"
    )
    rows = [(title, f"{worst.growth:.2f}", f"at most {MAX_GROWTH_RATIO}")]
    rows += [(f"  {case.name}", str(case), "") for case in pages[:MAX_REPORTED_PAGES]]
    rows += [("  the median page", str(pages[len(pages) // 2]), ""), (sweep.name, str(sweep), "")]
    return {"slowest_page_growth": worst.growth, "rows": rows}


def create_populated_database(messages: int) -> BaseDatabaseWrapper:
    database = connection.copy()
    database.settings_dict["NAME"] = name = f"history_{messages}"
    connection.cursor().execute(f'CREATE DATABASE {name} TEMPLATE "{connection.settings_dict["NAME"]}"')
    add_history(database, messages)
    return database


def build_cases(databases: list[BaseDatabaseWrapper]) -> list[Case]:
    found: dict[str, Case] = {}
    for database in databases:
        connections["default"] = database
        ids = _get_url_parameters()
        for role, client in _create_clients():
            for address in [*_list_urls(), *(ADMIN_PAGES if role == "admin" else [])]:
                case = found.setdefault(f"{role} {address}", Case(f"{role} {address}", []))
                case.calls.append((database, partial(_fetch_response_size, client, address.format(**ids))))
    return list(found.values())


def _list_urls() -> dict[str, None]:
    lines = [line.split() for line in PAGES.strip().splitlines()]
    return dict.fromkeys(
        each for page, *filters in lines for each in (page, *(f"{page.partition('?')[0]}?{one}" for one in filters))
    )


def _create_clients() -> Iterator[tuple[str, Client]]:
    admin, _ = User.objects.get_or_create(username="admin", access=User.Access.ADMIN)
    manager, _ = User.objects.get_or_create(username="manager", access=User.Access.PM, person_id=FIRST_MANAGER_ID)
    for user, properties in ((admin, None), (manager, list(Property.objects.filter(pk__lte=PROPERTIES_PER_MANAGER)))):
        _, secret = Token.issue(user.username, Token.Scope.values, properties, admin)
        client = Client(headers={"Host": "127.0.0.1", "Authorization": f"Bearer {secret}"})
        client.force_login(user)
        yield user.username, client


def _get_url_parameters() -> dict[str, object]:
    """The newest open row of each kind, which is the same one at every size."""
    open_rows: dict[str, Any] = {
        "order": WorkOrder.objects.filter(closed_at=None),
        "hand_off": HandOff.objects.filter(closed_at=None),
        "emergency": Emergency.objects.filter(acknowledged_at=None),
        "claim": Verification.objects.filter(decided_at=None),
        "turnover": Turnover.objects.filter(completed_at=None),
        "tour": Tour.objects.filter(status__in=Tour.UPCOMING),
    }
    ids = {name: rows.filter(property__lte=PROPERTIES_PER_MANAGER).latest("pk").pk for name, rows in open_rows.items()}
    conversation = Conversation.objects.get(work_orders=ids["order"])
    trace = DispatchDecision.objects.filter(conversation_id=conversation.pk).earliest("pk").trace_id
    last_month = f"{timezone.now() - timedelta(days=30):%Y-%m-%dT%H:%MZ}"
    return {
        **ids,
        "conversation": conversation.pk,
        "phone": conversation.address[2:],
        "trace": trace,
        "last_month": last_month,
    }


def _fetch_response_size(client: Client, address: str) -> int:
    response = client.get(address)
    assert response.status_code == 200, f"{address} returned status {response.status_code}."
    return len(response.content)


def _run_sweep() -> int:
    run_due_work()
    return len([*iter_due_outbound(), *find_stalled_jobs(), *list_due_photo_ids()])
