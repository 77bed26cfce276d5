"""Generates 500 properties and a year of traffic at a given size, directly in PostgreSQL.

Every size contains the same 1,000 core conversations. They fill the benchmark user's lists and include all open work,
so each page has the same row count at every size. Larger sizes add finished conversations, distributed evenly over the
properties.
"""

import json
from typing import Any

from django.db import connection
from django.db.backends.base.base import BaseDatabaseWrapper

from benchmarks.bulk import build_choice_sql, build_hash_sql, build_insert_sql, execute_bulk_load
from conversations.models import Conversation, HandOff, HandOffItem, Message, Outbound, Photo, Verification
from dispatch.models import DispatchDecision
from dispatch.work.models import Emergency, FiledPhoto, Tour, Turnover, TurnoverNote, WorkOrder, WorkOrderEvent
from knowledge.models import PricingDetails
from knowledge.portfolio.models import Address, Lease, Person, Property, Role, Unit
from propflow.dashboard.models import DayTotals

PROPERTY_COUNT, UNITS_PER_PROPERTY, PROPERTIES_PER_MANAGER = 500, 40, 5
CORE_COUNT, TURNS_PER_CONVERSATION = 1000, 10
RESIDENT_COUNT = PROPERTY_COUNT * UNITS_PER_PROPERTY
FIRST_MANAGER_ID = (
    RESIDENT_COUNT + 1
)  # A person id. Each manager has five properties and is also their work order assignee.
FIRST_NAME_SQL = build_choice_sql("n", "Ana", "Ben", "Chloe", "Dev", "Elena", "Farid", "Grace")
LAST_NAME_SQL = build_choice_sql(
    "n / 7", "Okafor", "Lindqvist", "Moreno", "Tanaka", "Novak", "Haddad", "Byrne", "Osei", "Petrov", "Quinn"
)
FULL_NAME_SQL = f"{FIRST_NAME_SQL} || ' ' || {LAST_NAME_SQL}"
PROBLEMS = ("The kitchen faucet drips all night", "The bedroom window will not close", "The dryer takes three runs")
MESSAGE_BODIES = (*PROBLEMS, "How much is the pet deposit for two cats?", "Thanks, Tuesday morning works for me")
# 100 weighted routings. The rare reasons exercise selective filters.
ROUTES = [
    *[("workflow", "maintenance", "existing", "bound_context", "rules")] * 35,
    *[("workflow", "maintenance", "new", "new_problem", "local")] * 15,
    *[("default", "leasing", "reply", "on_file", "claude")] * 30,
    *[("default", "office", "escalate", "not_on_file", "claude")] * 10,
    *[("default", "tour", "ask", "tour_offered", "local")] * 7,
    *[("safety", "maintenance", "escalate", "emergency_phrase", "rules")] * 3,
]
LADDER_JSON = json.dumps(
    [{"rung": rung, "ran": True, "note": "", "ms": 0.4} for rung in ("safety", "identity", "domain", "workflow")]
)


def add_portfolio() -> None:
    properties, units = (f"generate_series(1, {count}) n" for count in (PROPERTY_COUNT, RESIDENT_COUNT))
    people = f"generate_series(1, {RESIDENT_COUNT + PROPERTY_COUNT // PROPERTIES_PER_MANAGER}) n"
    manager = f"{FIRST_MANAGER_ID} + (n - 1) / {PROPERTIES_PER_MANAGER}"
    with connection.cursor() as cursor:
        for statement in (
            build_insert_sql(
                Property, properties, slug="'p' || n", name="'Court ' || (1000 + n)", sms="'+1720555' || 1000 + n"
            ),
            build_insert_sql(PricingDetails, properties, property_id="n"),
            build_insert_sql(
                Unit,
                units,
                property_id=f"1 + (n - 1) / {UNITS_PER_PROPERTY}",
                number=f"101 + (n - 1) % {UNITS_PER_PROPERTY}",
            ),
            build_insert_sql(Person, people, name=FULL_NAME_SQL),
            build_insert_sql(Address, people, person_id="n", value="'+1303' || 2000000 + n"),
            build_insert_sql(Lease, units, person_id="n", unit_id="n"),
            build_insert_sql(Role, properties, property_id="n", person_id=manager, kind="'pm'"),
        ):
            cursor.execute(statement)


def _build_conversations_sql(count: int) -> str:
    """Return SQL for the seed table, with one row per conversation. A core row has the same `k` at every size."""
    step = count // CORE_COUNT
    spread = f"CASE WHEN core AND {build_hash_sql('k', 1)} < 40 THEN {PROPERTIES_PER_MANAGER} ELSE {PROPERTY_COUNT} END"
    return f"""CREATE UNLOGGED TABLE conversation_seeds AS
        SELECT *, (property - 1) * {UNITS_PER_PROPERTY} + 1 + {build_hash_sql("k", 3, UNITS_PER_PROPERTY)} AS home,
            '+1415' || 2000000 + k AS phone,
            {FIRST_MANAGER_ID} + (property - 1) / {PROPERTIES_PER_MANAGER} AS manager, {build_hash_sql("k", 4)} AS kind,
            CASE WHEN NOT open THEN at + interval '1 day' END AS ended
        FROM (SELECT *, 1 + {build_hash_sql("k", 2, 1_000_000)} % {spread} AS property,
                core AND k > {CORE_COUNT * 0.8} AS open
            FROM (SELECT n, n % {step} = 0 AS core,
                CASE WHEN n % {step} = 0 THEN n / {step} ELSE {CORE_COUNT} + n END AS k,
                now() - interval '2 hours' - interval '365 days' * (1 - n::float / {count}) AS at
                FROM generate_series(1, {count}) n) numbered) placed"""


def _build_insert_statements() -> list[str]:
    def build_source_sql(low: int, high: int, extra_source: str = "") -> str:
        return f"conversation_seeds {extra_source} WHERE kind >= {low} AND kind < {high}"

    def build_open_case_sql(is_open: str, finished: str) -> str:
        return f"CASE WHEN open THEN {is_open} ELSE {finished} END"

    turn, first = f"((n - 1) * {TURNS_PER_CONVERSATION} + t)", f"(n - 1) * {TURNS_PER_CONVERSATION} + 1"
    turns, trace = (
        f"conversation_seeds, LATERAL generate_series(1, {TURNS_PER_CONVERSATION} + 0 * n) t",
        f"md5((k * {TURNS_PER_CONVERSATION} + t)::text)",
    )
    resident, body = (
        "CASE WHEN kind < 75 THEN home END",
        build_choice_sql(build_hash_sql(f"k * {TURNS_PER_CONVERSATION} + t", 5), *MESSAGE_BODIES),
    )
    tier, channel = (
        "CASE WHEN kind < 75 THEN 'resident' ELSE 'prospect' END",
        build_choice_sql("k", *["sms"] * 6, "email"),
    )
    order, problem = "CASE WHEN kind < 70 THEN 1000 + n END", build_choice_sql("k", *PROBLEMS)
    route = {
        column: build_choice_sql(build_hash_sql(f"k * {TURNS_PER_CONVERSATION} + t", 6), *values)
        for column, values in zip(
            ("rung", "domain", "target", "reason", "engine"), zip(*ROUTES, strict=True), strict=True
        )
    }
    turn_columns: dict[str, Any] = {
        "id": turn,
        "conversation_id": "n",
        "trace_id": trace,
        "created_at": "at + t * interval '1 min'",
    }
    dated_columns: dict[str, Any] = {"id": "n", "created_at": "at"}
    property_columns = {**dated_columns, "property_id": "property"}
    conversation_columns = {**property_columns, "conversation_id": "n"}
    due = build_open_case_sql("now() + (k - 900) * interval '1 hour'", "ended")
    return [
        build_insert_sql(
            DispatchDecision,
            turns,
            **turn_columns,
            **route,
            message_id=turn,
            property_id="property",
            person_id=resident,
            unit_id=resident,
            channel=channel,
            source="'twilio'",
            tier=tier,
            confidence=f"0.4 + {build_hash_sql(turn, 7, 60)} / 100.0",
            intent_chunk="'plumbing, kitchen'",
            work_order=order,
            engine_version="'1'",
            latency_ms="4 + t",
            model_calls="t % 2",
            ladder=f"'{LADDER_JSON}'",
        ),
        build_insert_sql(
            Message,
            turns,
            **turn_columns,
            source="'twilio'",
            external_id=f"'SM' || {trace}",
            channel=channel,
            sender="phone",
            recipient="'+1720555' || 1000 + property",
            body=body,
            text=body,
            status="'done'",
            screening="""'{"level": "none", "ms": 0.4}'""",
            photo_count="(t = 1 AND kind < 40)::int",
        ),
        build_insert_sql(
            Outbound,
            turns,
            **turn_columns,
            in_reply_to_id=turn,
            person_id=resident,
            not_before="at",
            sent_at="at",
            kind="CASE WHEN t = 2 AND kind < 15 THEN 'page' WHEN t = 9 AND kind % 3 = 0 THEN 'staff' ELSE 'reply' END",
            body="'Thank you. I have added that to your request, and the team will be in touch.'",
            about_kind="CASE WHEN t = 2 AND kind < 15 THEN 'emergency'"
            " WHEN t < 6 AND kind < 70 THEN 'work_order' ELSE '' END",
            about_id=f"CASE WHEN t = 2 AND kind < 15 THEN n WHEN t < 6 THEN {order} END",
            dismissed_at="CASE WHEN t = 7 AND k % 10 = 0 THEN ended END",
            status="CASE WHEN t = 7 AND k % 10 = 0 THEN 'failed' ELSE 'delivered' END",
        ),
        build_insert_sql(
            Conversation,
            "conversation_seeds",
            **property_columns,
            channel=channel,
            address="phone",
            person_id=resident,
            tier=tier,
            last_inbound_at="at",
            read_at="CASE WHEN k % 2 = 0 THEN ended END",
            taken_over_at="CASE WHEN open AND k % 10 = 1 THEN now() END",
        ),
        build_insert_sql(
            WorkOrder,
            build_source_sql(0, 70),
            number="1000 + n",
            created_at="at",
            updated_at="at",
            property_id="property",
            conversation_id="n",
            unit_id="home",
            summary=problem,
            reporter_id="home",
            assignee_id="manager",
            category=build_choice_sql("k", "plumbing", "general", "appliance"),
            priority=build_choice_sql("k", "urgent", *["routine"] * 3),
            status=build_open_case_sql(build_choice_sql("k / 4", "open", "accepted", "scheduled"), "'closed'"),
            done_at="ended",
            closed_at="ended",
        ),
        build_insert_sql(
            WorkOrderEvent,
            build_source_sql(0, 70, ", generate_series(1, 3) t"),
            created_at="at",
            order_id="1000 + n",
            message_id=turn,
            kind=build_choice_sql("t - 1", "opened", "accepted", "done"),
            actor_id="home",
            trace_id=trace,
        ),
        build_insert_sql(
            Photo,
            build_source_sql(0, 40),
            **dated_columns,
            message_id=first,
            status="'stored'",
            file="'photos/' || n || '.jpg'",
        ),
        build_insert_sql(
            FiledPhoto,
            build_source_sql(0, 40),
            **dated_columns,
            photo_id="n",
            order_id="CASE WHEN kind < 25 THEN 1000 + n END",
            turnover_id="CASE WHEN kind >= 25 THEN n END",
        ),
        build_insert_sql(
            Emergency,
            build_source_sql(0, 18),
            **conversation_columns,
            message_id=first,
            kind="'flood'",
            sure="kind < 15",
            order_id="1000 + n",
            last_reported_at="at",
            acknowledged_at="ended",
        ),
        build_insert_sql(
            Turnover,
            build_source_sql(22, 42),
            **property_columns,
            unit_id="home",
            walker_id="manager",
            completed_at="CASE WHEN open AND n = max(n) OVER (PARTITION BY home, open) THEN NULL ELSE at END",
        ),
        build_insert_sql(
            TurnoverNote,
            build_source_sql(22, 42),
            **dated_columns,
            turnover_id="n",
            text="'Scuffs on the hall wall'",
            message_id=first,
        ),
        build_insert_sql(
            HandOff,
            build_source_sql(45, 100),
            **conversation_columns,
            reason=build_choice_sql("k", "not_on_file", "not_on_file", "office"),
            owner_id="manager",
            due_at=due,
            escalated_at=build_open_case_sql("now()", "NULL"),
            closed_at="ended",
        ),
        build_insert_sql(
            HandOffItem,
            build_source_sql(45, 100),
            **dated_columns,
            hand_off_id="n",
            message_id=first,
            answered_at="ended",
            trace_id=f"md5((k * {TURNS_PER_CONVERSATION} + 1)::text)",
            fact=build_choice_sql("k", "pet_deposit", "parking", "", "late_fee", ""),
            topic=build_choice_sql("k", "", "", "bike room", "", ""),
        ),
        build_insert_sql(
            Verification,
            build_source_sql(70, 88),
            **conversation_columns,
            status=build_open_case_sql("'pending'", "'confirmed'"),
            claimed_name=FULL_NAME_SQL,
            claimed_unit=f"101 + k % {UNITS_PER_PROPERTY}",
            due_at=due,
            reminded_at="now()",
            decided_at="ended",
        ),
        build_insert_sql(
            Tour,
            build_source_sql(75, 100),
            **conversation_columns,
            name=FULL_NAME_SQL,
            host_id="manager",
            reminded_at="now()",
            starts_at=build_open_case_sql("now() + (k - 800) * interval '20 min'", "at"),
            ends_at=build_open_case_sql("now() + (k - 799) * interval '20 min'", "at"),
            status=build_open_case_sql("'booked'", build_choice_sql("k", "completed", "completed", "cancelled")),
        ),
        build_insert_sql(
            DayTotals,
            "conversation_seeds GROUP BY property, at::date",
            property_id="property",
            day="at::date",
            messages=f"{TURNS_PER_CONVERSATION} * count(*)",
            answered_alone="8 * count(*)",
            needed_person="2 * count(*)",
        ),
    ]


def add_history(database: BaseDatabaseWrapper, messages: int) -> None:
    with database.cursor() as cursor:
        cursor.execute(_build_conversations_sql(messages // TURNS_PER_CONVERSATION))
    execute_bulk_load(database, _build_insert_statements())
