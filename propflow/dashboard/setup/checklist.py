"""The first-run checklist, rendered by setup/checklist.html from the `checklist` variable."""

from dataclasses import dataclass

from django.urls import reverse

from conversations.models import Outbound
from knowledge.fees import fee_fields
from knowledge.models import PricingDetails
from knowledge.portfolio.access import Permission
from knowledge.portfolio.models import Lease, Role
from propflow.dashboard.scope import Scope


@dataclass(frozen=True)
class Step:
    title: str
    description: str
    url: str  # Empty while the step is unavailable.
    done: bool


def build_checklist(scope: Scope) -> list[Step]:
    """Return the steps, or [] once Clara has replied to a real message or every step is done."""
    replies = scope.restrict(Outbound.objects.filter(kind=Outbound.Kind.REPLY), "conversation__property_id")
    if Permission.SET_UP not in scope.permissions or replies.filter(test=False).exists():
        return []
    first_property = scope.properties.first()
    staff = scope.restrict(Role.objects.filter(kind__in=Role.STAFF_KINDS, person__addresses__isnull=False))
    no_fees = {f"{field.name}__isnull": True for field in fee_fields()}

    def get_property_url(name: str) -> str:
        return reverse(name, args=[first_property.pk]) if first_property else ""

    steps = [
        Step(
            "Add a property",
            "Its name and time zone are enough to start.",
            reverse("setup-property-new") if Permission.ADMINISTER in scope.permissions else "",
            bool(first_property),
        ),
        Step(
            "Add someone to its team",
            "Emergencies are paged to their phone.",
            get_property_url("setup-team"),
            staff.exists(),
        ),
        Step(
            "Fill in a fee",
            "Clara quotes only what is on file.",
            get_property_url("knowledge-property"),
            scope.restrict(PricingDetails.objects.exclude(**no_fees)).exists(),
        ),
        Step(
            "Import residents",
            "Clara knows a resident by their phone or email.",
            reverse("setup-import") if first_property else "",
            scope.restrict(Lease.objects.all(), "unit__property_id").exists(),
        ),
        Step(
            "Send Clara a test message",
            "Ask about the fee in the Pipeline Lab. Nothing real is sent.",
            reverse("lab") if first_property else "",
            replies.exists(),
        ),
        Step(
            "Give it a number or an email address",
            "This is where residents and prospects will write.",
            get_property_url("setup-property"),
            scope.properties.exclude(sms=None, email=None).exists(),
        ),
    ]
    return [] if all(step.done for step in steps) else steps
