"""Export stored conversations as pseudonymized scenarios and a matching portfolio."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from django.db.models import QuerySet

from conversations.models import Message, Outbound, SubjectKind, Tier
from dispatch.work.models import Turnover, WorkOrder, WorkOrderEvent
from knowledge.portfolio.models import Address, Person, Property
from knowledge.portfolio.schema import PortfolioFile
from propflow.evals.pseudonyms import Pseudonymizer
from propflow.evals.scenarios import STEP_INTERVAL, Scenario
from propflow.evals.sessions import ConversationSession, split_into_sessions
from propflow.evals.snapshot import build_property_entry

HOUR = timedelta(hours=1)
Event = WorkOrderEvent.Kind
STATUS_BY_EVENT: dict[str, str] = {
    **dict.fromkeys((Event.REOPENED, Event.DECLINED, Event.ASSIGNED), "open"),
    **{kind: kind.value for kind in (Event.ACCEPTED, Event.SCHEDULED, Event.DONE)},
}
# Headers that identify automated mail. Others contain addresses and ids, and do not affect routing.
EXPORTED_HEADERS = ("auto-submitted", "precedence", "x-autoreply", "x-auto-response-suppress")
ROLE_BY_TIER: dict[str, str] = {Tier.STAFF: "leasing", Tier.HANDYMAN: "handyman", Tier.VENDOR: "vendor"}


def export_scenarios(messages: QuerySet[Message]) -> tuple[PortfolioFile, list[Scenario]]:
    stored = messages.filter(conversation__test=False).select_related("conversation__property")
    sessions = [
        session
        for conversation, conversation_messages in groupby(
            stored.order_by("conversation", "id"), lambda each: each.conversation
        )
        if conversation
        for session in split_into_sessions(conversation, list(conversation_messages))
    ]
    exporter = Exporter(sessions)
    scenarios = [exporter.build_scenario(session) for session in sessions]
    return exporter.build_portfolio(), scenarios


class Exporter:
    """Call `build_scenario` before `build_portfolio`, which includes only the people and units referenced."""

    def __init__(self, sessions: Sequence[ConversationSession]) -> None:
        self.pseudonyms = Pseudonymizer(message.body for session in sessions for message in session.messages)
        self.properties = {each.conversation.property_id: each.conversation.property for each in sessions}
        self.units: dict[int, set[str]] = defaultdict(set)
        self.keys: dict[int, str] = {}
        self.sessions_by_person: dict[int, list[ConversationSession]] = defaultdict(list)

    def build_scenario(self, session: ConversationSession) -> Scenario:
        orders, turnovers = session.list_orders(), session.list_turnovers()
        conversation_state = {
            "work_order": next(
                (each.pk for each in orders if each.pk == session.get_bound_id(SubjectKind.WORK_ORDER)), None
            ),
            "turnover": next(
                (each.unit.number for each in turnovers if each.pk == session.get_bound_id(SubjectKind.TURNOVER)), None
            ),
            "claiming": session.conversation.verifications.filter(created_at__lt=session.start).exists()
            and session.opening.tier == Tier.CLAIMANT,
        }
        given = {
            "work_orders": [self._serialize_order(order, session) for order in orders],
            "turnovers": [self._serialize_turnover(turnover, session) for turnover in turnovers],
            "thread": conversation_state if any(conversation_state.values()) else None,
        }
        name = f"conversation-{session.conversation.pk}/{session.messages[0].pk}"
        steps = self._build_steps(session)
        return Scenario.model_validate({"id": name, "start": session.start, "given": given, "steps": steps})

    def _register_person(self, person_id: int | None) -> str | None:
        return self.keys.setdefault(person_id, f"person-{person_id}") if person_id else None

    def _serialize_order(self, order: WorkOrder, session: ConversationSession) -> dict[str, Any]:
        """Serialize the order's state at `session.start`, reconstructed from its events."""
        status, question = "open", ""
        for event in order.events.all():
            status = STATUS_BY_EVENT.get(event.kind, status)
            question = event.text if event.kind == Event.ASKED else "" if event.kind == Event.ANSWERED else question
        if order.unit:
            self.units[order.property_id].add(order.unit.number)
        return {
            "number": order.number,
            "property": session.conversation.property.slug,
            "unit": order.unit.number if order.unit else None,
            "summary": self.pseudonyms.redact_text(order.summary),
            "reporter": self._register_person(order.reporter_id),
            "assignee": self._register_person(order.assignee_id),
            "status": "closed" if order.closed_at and order.closed_at <= session.start else status,
            "age_hours": _compute_elapsed_hours(order.created_at, session.start),
            "awaiting_resident": self.pseudonyms.redact_text(question),
        }

    def _serialize_turnover(self, turnover: Turnover, session: ConversationSession) -> dict[str, Any]:
        self.units[turnover.property_id].add(turnover.unit.number)
        given: dict[str, Any] = {"property": session.conversation.property.slug, "unit": turnover.unit.number}
        texts = Outbound.objects.filter(about_kind=SubjectKind.TURNOVER, about_id=turnover.pk, in_reply_to=None)
        if text := texts.filter(person=session.opening.person_id, created_at__lte=session.start).order_by("id").last():
            given |= {
                "prompted": self._register_person(text.person_id),
                "prompted_hours_ago": _compute_elapsed_hours(text.created_at, session.start),
            }
        return given

    def _build_steps(self, session: ConversationSession) -> list[dict[str, Any]]:
        conversation, sender = session.conversation, self._resolve_sender(session)
        steps: list[dict[str, Any]] = []
        previous_time = session.start
        for message in session.messages:
            if message.created_at - previous_time > 2 * STEP_INTERVAL:
                steps.append(
                    {"wait_hours": _compute_elapsed_hours(previous_time + 2 * STEP_INTERVAL, message.created_at)}
                )
            previous_time = message.created_at
            steps.append(
                {
                    "from": sender,
                    "to": conversation.property.slug,
                    "channel": message.channel,
                    "authenticated": conversation.authenticated,
                    "subject": self.pseudonyms.redact_text(message.subject),
                    "body": self.pseudonyms.redact_text(message.body),
                    "images": min(message.photo_count, 100),
                    "headers": {
                        name: str(message.headers[name]) for name in EXPORTED_HEADERS if name in message.headers
                    },
                    "hint": {"domain": message.hint} if message.hint else {},
                }
            )
        return steps

    def _resolve_sender(self, session: ConversationSession) -> str | None:
        if person_id := session.opening.person_id:
            self.sessions_by_person[person_id].append(session)
            return self._register_person(person_id)
        # The sender was unidentified at the time, even if the address is now linked to a person.
        address = session.conversation.address
        return self.pseudonyms.replace_address(
            f"{address} then" if Address.objects.filter(value=address).exists() else address
        )

    def build_portfolio(self) -> PortfolioFile:
        assignments = {pk: self._serialize_staff_assignments(property) for pk, property in self.properties.items()}
        stored = Person.objects.prefetch_related("addresses", "roles", "leases__unit").in_bulk(self.keys)
        people = [self._serialize_person(pk, stored.get(pk)) for pk in self.keys]
        entries = [
            build_property_entry(property, self.units[pk]).model_copy(update=assignments[pk])
            for pk, property in self.properties.items()
        ]
        return PortfolioFile.model_validate({"properties": entries, "people": people})

    def _serialize_staff_assignments(self, property: Property) -> dict[str, Any]:
        for person_id in property.roles.filter(kind="pm").values_list("person_id", flat=True):
            self._register_person(person_id)
        return {
            "on_call": [self._register_person(each.person_id) for each in property.on_call.all()],
            "handoff_owner": self._register_person(property.handoff_owner_id),
            "handoff_backup": self._register_person(property.handoff_backup_id),
        }

    def _serialize_person(self, pk: int, person: Person | None) -> dict[str, Any]:
        key, sessions = self.keys[pk], self.sessions_by_person[pk]
        real_addresses = [each.value for each in person.addresses.all()] if person else []
        real_addresses += [session.conversation.address for session in sessions]
        addresses = list(dict.fromkeys(map(self.pseudonyms.replace_address, real_addresses)))
        roles = self._serialize_roles(person) if person else []
        for session in sessions:
            roles += self._infer_former_role(session, roles)
        return {
            "key": key,
            "name": self.pseudonyms.replace_name(person.name if person else "Former Contact")[:100],
            "phones": [each for each in addresses if "@" not in each],
            "emails": [each for each in addresses if "@" in each],
            "roles": roles,
        }

    def _serialize_roles(self, person: Person) -> list[dict[str, Any]]:
        roles: list[dict[str, Any]] = [
            {"role": role.kind, "property": self.properties[role.property_id].slug}
            for role in person.roles.all()
            if role.property_id in self.properties
        ]
        for lease in person.leases.all():
            if property := self.properties.get(lease.unit.property_id):
                self.units[property.pk].add(lease.unit.number)
                dates = {"start": lease.start, "end": lease.end}
                roles.append({"role": "resident", "property": property.slug, "unit": lease.unit.number, **dates})
        return roles

    def _infer_former_role(self, session: ConversationSession, roles: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Return a role that reproduces the sender's recorded tier, if `roles` has none."""
        property, tier = session.conversation.property, session.opening.tier
        current_roles = {role["role"] for role in roles if tier != Tier.RESIDENT or role["property"] == property.slug}
        if tier in current_roles or (tier == Tier.STAFF and current_roles & {"pm", "leasing", "maintenance"}):
            return []
        if tier in ROLE_BY_TIER:
            return [{"role": ROLE_BY_TIER[tier], "property": property.slug}]
        unit = property.units.filter(pk=session.opening.unit_id or 0).first()
        if tier != Tier.RESIDENT or unit is None:
            return []
        self.units[property.pk].add(unit.number)
        return [{"role": "resident", "property": property.slug, "unit": unit.number}]


def _compute_elapsed_hours(earlier: datetime, later: datetime) -> float:
    return round(max(0.0, (later - earlier) / HOUR), 3)
