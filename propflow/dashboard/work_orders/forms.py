from typing import Any

from django import forms

from dispatch.enums import Category
from dispatch.work.models import WorkOrder
from knowledge.portfolio.models import Person, Property, Unit
from propflow.dashboard.ui.actions import build_text_field, get_property_team
from propflow.dashboard.ui.forms import set_choice_queryset

MAY_ENTER = [("unknown", "Not asked"), ("true", "Yes"), ("false", "No")]


class PriorityForm(forms.Form):
    priority = forms.ChoiceField(
        choices=WorkOrder.Priority.choices[::-1], help_text="Urgent texts whoever is on call. Emergency pages the list."
    )


class OrderForm(PriorityForm):
    field_order = ["description", "summary", "unit", "category", "priority"]

    unit = forms.ModelChoiceField(Unit.objects.none(), required=False, empty_label="Common area")
    category = forms.ChoiceField(choices=Category.choices, initial=Category.GENERAL)
    may_enter = forms.NullBooleanField(label="Permission to enter", widget=forms.Select(choices=MAY_ENTER))

    def __init__(self, data: Any, property: Property, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        set_choice_queryset(self, property.units.order_by("number"), "unit")


class NewOrderForm(OrderForm):
    description = build_text_field("What is wrong?")
    assignee = forms.ModelChoiceField(
        Person.objects.none(), required=False, empty_label="Whoever usually takes this category"
    )

    def __init__(self, data: Any, property: Property, **kwargs: Any) -> None:
        super().__init__(data, property, **kwargs)
        set_choice_queryset(self, get_property_team(property.pk), "assignee")


class EditOrderForm(OrderForm):
    summary = forms.CharField(max_length=300)

    def __init__(self, data: Any, order: WorkOrder) -> None:
        initial = {name: getattr(order, name) for name in ("summary", "category", "priority")}
        may_enter = {None: "unknown", True: "true", False: "false"}[order.may_enter]
        super().__init__(data, order.property, initial={**initial, "unit": order.unit_id, "may_enter": may_enter})
        # Post the initial values too, so that saving never reverts a concurrent change to another field.
        for field in self.fields.values():
            field.show_hidden_initial = True

    def get_changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}


class ReasonForm(forms.Form):
    text = build_text_field("Note for the timeline (optional)", required=False)


class OrderChoice(forms.ModelChoiceField):
    def label_from_instance(self, order: Any) -> str:
        return f"{order} · {order.unit or 'Common area'} · {order.summary[:60]}"


class MergeForm(forms.Form):
    into = OrderChoice(None, label="The order to keep", empty_label="Choose an order")

    def __init__(self, data: Any, order: WorkOrder) -> None:
        super().__init__(data)
        others = order.property.work_orders.filter(closed_at=None, test=order.test).exclude(pk=order.pk)
        candidates = others.filter(unit=order.unit_id) | others.filter(unit=None)
        set_choice_queryset(self, candidates.select_related("unit").order_by("-pk"), "into")
        self.fields["into"].help_text = "Open orders for the same unit, or for a common area."
