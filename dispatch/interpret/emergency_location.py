"""Extracts where an emergency is and which trade it needs. Runs at screening, with no reasoner."""

from dispatch.interpret.types import EmergencyLocation
from dispatch.nlp import patterns
from dispatch.nlp.repair_details import extract_repair_details
from dispatch.nlp.unit_labels import find_unit_labels
from knowledge.portfolio.models import Property


def interpret_emergency_location(text: str, property: Property) -> EmergencyLocation:
    unit_ids = dict(property.units.values_list("number", "id"))
    labels = find_unit_labels(text, list(unit_ids))
    details = extract_repair_details(text)
    return EmergencyLocation(
        unit_id=unit_ids[labels[0]] if labels else None,
        is_common_area=details.common_area,
        is_own_home=patterns.contains_pattern(text, "own_home"),
        is_question=details.is_question,
        category=details.category,
    )
