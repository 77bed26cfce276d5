"""Checks of the database, broker, workers, Temporal, local engine, media storage and paging."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Count
from django.utils import timezone

from conversations.inbound.unrouted import query_unrouted_messages
from conversations.models import Message
from knowledge.portfolio.models import OnCall, Property, Role
from propflow.celery import is_broker_available
from propflow.doctor.check_result import CheckResult, CheckState
from propflow.runtime.heartbeats import Component, list_component_statuses
from propflow.runtime.schema import count_pending_migrations

MESSAGE_DELAY_THRESHOLD = timedelta(minutes=2)


def check_database(properties: Sequence[Property]) -> CheckResult:
    name = connection.display_name
    try:
        pending_count = count_pending_migrations()
    except DatabaseError:
        fix = "Check DATABASE_URL and that its server is up, or without one, that PROPFLOW_DATA can be written."
        return CheckResult(CheckState.BROKEN, f"{name} cannot be reached.", [fix])
    if pending_count:
        return CheckResult(CheckState.BROKEN, f"{name} lacks {pending_count} migrations.", ["Run `propflow migrate`."])
    return CheckResult(CheckState.OK, f"{name}, fully migrated.")


def check_broker(properties: Sequence[Property]) -> CheckResult:
    if not settings.REDIS_URL:
        return CheckResult(CheckState.OK, "In memory, inside `propflow serve`.")
    if is_broker_available():
        return CheckResult(CheckState.OK, "Redis answers.")
    summary = "Redis cannot be reached. Messages are stored, and wait for it."
    return CheckResult(CheckState.BROKEN, summary, ["Check REDIS_URL and that Redis is up."])


def _format_start_hint(command: str) -> str:
    return f"Start `propflow {command if settings.REDIS_URL else 'serve'}`, and read its log."


def check_workers(properties: Sequence[Property]) -> CheckResult:
    commands = {Component.RESERVED: "worker --reserved", Component.WORKERS: "worker", Component.SWEEP: "sweep"}
    result = CheckResult(CheckState.OK, "Safety workers, workers and the sweep have all reported in.")
    for status in list_component_statuses():
        if status.component in commands and not status.ok:
            result.summary = "Messages may not be handled."
            result.add_problem(
                CheckState.BROKEN,
                f"{status.component.label}: {status.problem} {_format_start_hint(commands[status.component])}",
            )
    unfinished = Message.objects.exclude(status=Message.Status.DONE)  # Matches the partial index's condition.
    waiting = (Message.Status.AWAITED, *Message.WAITING)
    if delayed_count := unfinished.filter(
        status__in=waiting, created_at__lt=timezone.now() - MESSAGE_DELAY_THRESHOLD
    ).count():
        result.add_problem(
            CheckState.WARNING,
            f"Messages waiting for over {MESSAGE_DELAY_THRESHOLD.seconds // 60} minutes: {delayed_count:,}.",
        )
    if unrouted_count := query_unrouted_messages().filter(test=False).count():
        result.add_problem(
            CheckState.WARNING, f"Stray messages: {unrouted_count:,}. An admin can settle them in Set-up."
        )
    return result


def _get_component_problem(component: Component) -> str:
    return next(status.problem for status in list_component_statuses() if status.component == component)


def check_temporal(properties: Sequence[Property]) -> CheckResult:
    if not (problem := _get_component_problem(Component.TEMPORAL)):
        return CheckResult(CheckState.OK, "Maestro is connected.")
    if settings.TEMPORAL_ADDRESS:
        fix = "Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and TEMPORAL_API_KEY."
    else:
        fix = "Have the Temporal CLI on PATH or in TEMPORAL_CLI, or name a cluster in TEMPORAL_ADDRESS."
    return CheckResult(CheckState.WARNING, problem, [fix, _format_start_hint("maestro")])


def check_engine(properties: Sequence[Property]) -> CheckResult:
    if not (problem := _get_component_problem(Component.ENGINE)):
        return CheckResult(CheckState.OK, f"Loaded, with {settings.EMBEDDING_MODEL}.")
    fix = "Its first start downloads EMBEDDING_MODEL into PROPFLOW_CACHE, which must be writable."
    return CheckResult(CheckState.WARNING, problem, [_format_start_hint("worker"), fix])


def check_media_storage(properties: Sequence[Property]) -> CheckResult:
    location = f"the bucket {settings.MEDIA_BUCKET}" if settings.MEDIA_BUCKET else "the data folder"
    try:
        name = default_storage.save("doctor/probe.txt", ContentFile(b"probe"))
        with default_storage.open(name) as file:
            file.read()
        default_storage.delete(name)
    except Exception as error:
        fix = (
            "Check MEDIA_BUCKET and the AWS credentials."
            if settings.MEDIA_BUCKET
            else "Check the disk and PROPFLOW_DATA."
        )
        return CheckResult(CheckState.BROKEN, f"Photos cannot be kept in {location} ({type(error).__name__}).", [fix])
    return CheckResult(CheckState.OK, f"A test file was written to {location}, read and removed.")


def check_paging(properties: Sequence[Property]) -> CheckResult:
    """Check that each property can page someone: its on-call list, else its PMs, else its staff. Uses three queries."""
    can_page: dict[int, bool] = {}
    for group in (
        OnCall.objects.all(),
        Role.objects.filter(kind=Role.Kind.PM),
        Role.objects.filter(kind__in=Role.STAFF_KINDS),
    ):
        for property_id, addresses in group.order_by().values_list("property_id").annotate(Count("person__addresses")):
            can_page.setdefault(property_id, addresses > 0)
    if not properties:  # Checked after the queries, because `properties` is also empty when the database is down.
        return CheckResult(CheckState.OFF, "There is no property yet.", ["Add one in Set-up."])
    if unpageable_properties := [property for property in properties if not can_page.get(property.pk)]:
        fixes = [
            f"{property}: put someone with a phone on call, under Set-up, Team." for property in unpageable_properties
        ]
        return CheckResult(CheckState.BROKEN, "An emergency would page nobody.", fixes)
    return CheckResult(CheckState.OK, "Every property has someone to page.")
