from django.conf import settings
from django.http import HttpRequest
from ninja import Path, Router
from ninja.errors import HttpError

from conversations.channels.base import matches_secret
from conversations.channels.telegram import updates
from knowledge.portfolio.models import Property
from propflow.api.webhooks.responses import Outcome, build_webhook_outcome

router = Router()


@router.post("/telegram/{slug:slug}", response=Outcome, summary="An update for a property's Telegram bot")
def handle_telegram_update(request: HttpRequest, slug: Path[str]) -> Outcome:
    if not matches_secret(request.headers.get("X-Telegram-Bot-Api-Secret-Token", ""), settings.TELEGRAM_WEBHOOK_SECRET):
        raise HttpError(403, "The secret token is wrong or missing.")
    property_id = Property.objects.filter(slug=slug).values_list("id", flat=True).first()
    return build_webhook_outcome(updates.handle_update(slug, property_id, request.body))
