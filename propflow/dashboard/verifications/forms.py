from typing import Any

from django import forms

from conversations.channels.registry import infer_channel
from conversations.models import Verification
from dispatch.nlp.unit_labels import normalize_unit_label
from knowledge.portfolio.addresses import format_address
from knowledge.portfolio.models import Lease, Role, Unit
from propflow.dashboard.ui.actions import get_property_team
from propflow.dashboard.ui.forms import STACKED

# `PHONE_MATCH` is set only automatically, so staff cannot select it.
METHODS = [choice for choice in Verification.Method.choices if choice[0] != Verification.Method.PHONE_MATCH]


class NoteForm(forms.Form):
    note = forms.CharField(
        label="Note for the record",
        max_length=2000,
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Only staff see it.",
    )


class VerificationMethodForm(NoteForm):
    method = forms.ChoiceField(
        label="How did you check?",
        choices=METHODS,
        widget=forms.RadioSelect(STACKED),
        error_messages={"required": "Say how you checked. A name and a unit alone prove nothing."},
    )

    def clean(self) -> None:
        if self.cleaned_data.get("method") == Verification.Method.OTHER and not self.cleaned_data.get("note"):
            self.add_error("note", "Say how you checked.")


class ConfirmForm(VerificationMethodForm):
    field_order = ["method", "retire", "note"]

    def __init__(self, data: Any, claim: Verification, lease: Lease) -> None:
        super().__init__(data)
        claimant_address = claim.conversation.address
        self.retirable_addresses = {
            str(address.pk): address
            for address in lease.person.addresses.exclude(value=claimant_address)
            if infer_channel(address.value) == infer_channel(claimant_address) and not claim.test
        }
        if self.retirable_addresses:
            retire = [
                (pk, f"Retire {format_address(address.value)}") for pk, address in self.retirable_addresses.items()
            ]
            self.fields["retire"] = forms.ChoiceField(
                label="Does this replace what is on the lease?",
                choices=[("", "No, keep what is there"), *retire],
                initial="",
                required=False,
                widget=forms.RadioSelect(STACKED),
                help_text="Whoever writes from a retired number or address is a stranger again.",
            )
            self.order_fields(self.field_order)


def build_unit_field(claim: Verification, **options: Any) -> forms.ModelChoiceField[Unit]:
    """Return a field of the property's units, with the claimed unit as its initial value."""
    units, claimed_label = claim.property.units.order_by("number"), normalize_unit_label(claim.claimed_unit)
    initial = next((unit for unit in units if normalize_unit_label(unit.number) == claimed_label), None)
    return forms.ModelChoiceField(units, initial=initial, **options)


class OccupantForm(VerificationMethodForm):
    name = forms.CharField(label="Full name", max_length=200)

    def __init__(self, data: Any, claim: Verification) -> None:
        super().__init__(data, initial={"name": claim.claimed_name})
        self.fields["unit"] = build_unit_field(claim, empty_label="Choose a unit")
        self.order_fields(["name", "unit", "method"])


class UnlinkedOrderForm(NoteForm):
    def __init__(self, data: Any, claim: Verification) -> None:
        super().__init__(data)
        self.fields["unit"] = build_unit_field(
            claim, label="Where is the repair?", required=False, empty_label="Common area"
        )
        self.order_fields(["unit"])


class QuestionForm(forms.Form):
    question = forms.CharField(
        max_length=1000,
        widget=forms.Textarea({"rows": 3, "autofocus": True, "placeholder": "In which month did you move in?"}),
        help_text="Ask something that only the resident would know, and give away nothing from the lease.",
    )


class OwnerForm(forms.Form):
    def __init__(self, data: Any, claim: Verification) -> None:
        super().__init__(data, initial={"owner": claim.owner})
        self.fields["owner"] = forms.ModelChoiceField(
            get_property_team(claim.property_id, Role.STAFF_KINDS), empty_label=None
        )
