from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error

from dispatch.reasoners.claude.client import is_haiku


def check_model(**_: Any) -> list[CheckMessage]:
    if not is_haiku(settings.CLAUDE_MODEL):
        return []
    return [
        Error(
            f"CLAUDE_MODEL is “{settings.CLAUDE_MODEL}”, but Haiku may not route messages or quote prices.",
            hint="Unset CLAUDE_MODEL, or name a Sonnet or Opus model. The gauntlet can still measure Haiku.",
            id="dispatch.E001",
        )
    ]
