from ninja import Schema

from conversations.channels.base import Ignored
from conversations.models import Message


class Outcome(Schema):
    stored: bool
    reason: str = ""


def build_webhook_outcome(result: Message | Ignored) -> Outcome:
    """Return status 200 for both stored and ignored events, so that the provider does not redeliver them."""
    return Outcome(stored=False, reason=result.reason) if isinstance(result, Ignored) else Outcome(stored=True)
