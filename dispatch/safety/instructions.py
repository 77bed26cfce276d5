"""The fixed instructions that start an emergency reply. A `language` other than "es" gets English."""

from dispatch.enums import EmergencyKind
from dispatch.safety.phrase_rules import DATA_DIRECTORY
from knowledge.data_files import load_toml
from knowledge.portfolio.models import UrgentKind


def get_emergency_instructions(kind: EmergencyKind | str, language: str) -> str:
    return _get_localized_instructions(kind, language)["sure"]


def get_conditional_instructions(kind: EmergencyKind | str, language: str) -> str:
    """For an emergency that is only possible: "If you smell gas, ..."."""
    return _get_localized_instructions(kind, language)["possible"]


def get_urgent_instructions(urgent_kind: UrgentKind | str, language: str) -> str:
    """For an urgent problem that the property treats as an emergency."""
    return _get_localized_instructions(urgent_kind, language)["sure"]


def _get_localized_instructions(kind: str, language: str) -> dict[str, str]:
    by_language = load_toml(DATA_DIRECTORY, "instructions")[kind]
    return by_language.get(language, by_language["en"])
