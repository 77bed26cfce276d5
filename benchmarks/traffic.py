"""A property with residents and technicians, and the kinds of message that the benchmarks send to it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import count, cycle

from django.utils import timezone

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import disable_jobs
from conversations.models import Channel, Message, Source
from conversations.models.base import new_trace_id
from dispatch.models import Reason
from dispatch.work.models import Turnover, WorkOrder
from knowledge.portfolio.loading import load_portfolio
from knowledge.portfolio.models import Lease, Person, Property, Role, Unit
from propflow.evals.scenarios import PORTFOLIO

ROOMS = ("kitchen", "bathroom", "bedroom", "hallway", "living room", "closet")
DAMAGE_DESCRIPTIONS = (
    "scuffs on the wall",
    "stain on the carpet",
    "chipped paint on the door",
    "bent blinds",
    "nail holes",
)
FAULTS = ("light fixture is hanging loose", "door came off its hinge", "window will not open", "wall has a big hole")
QUESTIONS = ("How much is the late fee", "What is the pet deposit", "When is the office open", "What does parking cost")


@dataclass(frozen=True)
class MessageKind:
    name: str
    send: Callable[[], Message]  # Sets up the state and stores one message.
    reasons: tuple[Reason, ...]  # The expected decision reasons, asserted on each run.
    model_calls: int = 0


class TrafficGenerator:
    """Rotates senders to stay under the hourly reply limit. Up to 50 messages per resident is safe."""

    def __init__(self, residents: int) -> None:
        load_portfolio(PORTFOLIO)
        Property.objects.update(quiet_from="00:00", quiet_until="00:00")  # Quiet hours would defer jobs.
        self.property = Property.objects.get(slug="juniper")
        self.phones = (f"+1512{number}" for number in count(4_000_000))
        self.numbers = count(1001)
        self.waiting = cycle([self._create_order() for _ in range(residents)])
        self.finishing = cycle([self._create_order() for _ in range(residents)])
        self.reporting = cycle([self._create_resident() for _ in range(residents)])
        # Each resident rotates through the questions, because a repeated question is handed off.
        self.asking = cycle([(self._create_resident()[1], cycle(QUESTIONS)) for _ in range(residents)])
        Turnover.objects.create(property=self.property, unit=self._create_unit())
        self.walkers = cycle([self._create_technician(Role.Kind.HANDYMAN)[1] for _ in range(residents)])
        self.confirmations = cycle(("yes", "Yes please", "yep", "Sure"))
        self.captions = cycle([f"{room} {mark}" for room in ROOMS for mark in DAMAGE_DESCRIPTIONS])
        self.reports = cycle([f"The {room} {fault}" for room in ROOMS for fault in FAULTS])
        self.by_state = (
            MessageKind("a resident's “yes”, relayed", self._send_confirmation, (Reason.AWAITED_ANSWER,)),
            MessageKind("a technician's “done”", self._send_completion, (Reason.ONLY_CANDIDATE, Reason.BOUND_CONTEXT)),
        )
        self.by_engine = (
            MessageKind("a new repair", self._send_repair_report, (Reason.NEW_PROBLEM,), 1),
            MessageKind("a question on file", self._send_question, (Reason.ON_FILE,), 1),
            MessageKind(
                "a captioned walk photo", self._send_walk_photo, (Reason.ONLY_CANDIDATE, Reason.BOUND_CONTEXT), 1
            ),
        )

    def _create_unit(self) -> Unit:
        return Unit.objects.create(property=self.property, number=f"T{next(self.numbers)}", beds=1, baths=1)

    def _create_person(self) -> tuple[Person, str]:
        person = Person.objects.create(name="Robin Example")
        return person, person.addresses.create(value=next(self.phones)).value

    def _create_resident(self) -> tuple[Lease, str]:
        person, phone = self._create_person()
        return Lease.objects.create(person=person, unit=self._create_unit()), phone

    def _create_technician(self, kind: Role.Kind) -> tuple[Person, str]:
        person, phone = self._create_person()
        person.roles.create(property=self.property, kind=kind)
        return person, phone

    def _create_order(self) -> tuple[int, str, str]:
        """Return (order number, resident's phone, technician's phone)."""
        (lease, resident), (technician, phone) = self._create_resident(), self._create_technician(Role.Kind.VENDOR)
        order = WorkOrder.objects.create(
            number=next(self.numbers),
            property=self.property,
            unit=lease.unit,
            summary="The kitchen faucet drips",
            reporter=lease.person,
            assignee=technician,
        )
        return order.number, resident, phone

    def _store_message(self, sender: str, body: str, photos: int = 0) -> Message:
        if not photos:  # Backdate the previous message, so that screening includes earlier texts only for walk photos.
            latest = Message.objects.filter(conversation__address=sender).order_by("-id").values("pk")[:1]
            Message.objects.filter(pk__in=latest).update(created_at=timezone.now() - timedelta(hours=1))
        recipient, pk = self.property.sms or "", self.property.pk
        package = InboundPackage(
            Channel.SMS, Source.TWILIO, new_trace_id(), sender, recipient, pk, body, photos=[""] * photos
        )
        with disable_jobs():
            message = store_inbound_message(package)
        assert message
        return message

    def _send_confirmation(self) -> Message:
        number, resident, _ = next(self.waiting)
        WorkOrder.objects.filter(pk=number).update(question="May I come in while you are out?")
        return self._store_message(resident, next(self.confirmations))

    def _send_walk_photo(self) -> Message:
        return self._store_message(next(self.walkers), next(self.captions), photos=1)

    def _send_completion(self) -> Message:
        number, _, technician = next(self.finishing)
        WorkOrder.objects.filter(pk=number).update(status=WorkOrder.Status.ACCEPTED, done_at=None)
        return self._store_message(technician, "done")

    def _send_repair_report(self) -> Message:
        lease, phone = next(self.reporting)
        # Close the resident's earlier orders with an old date, so that this report opens a new one.
        earlier = WorkOrder.objects.filter(reporter=lease.person_id, closed_at=None)
        earlier.update(status=WorkOrder.Status.CLOSED, closed_at="2020-01-01T00:00Z")
        return self._store_message(phone, next(self.reports))

    def _send_question(self) -> Message:
        phone, questions = next(self.asking)
        return self._store_message(phone, f"{next(questions)}?")
