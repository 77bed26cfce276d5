import base64

from django.conf import settings
from django.http import HttpRequest, JsonResponse
from ninja import Router
from ninja.errors import HttpError

from conversations.channels.base import matches_secret
from conversations.channels.email import ses
from propflow.api.webhooks.responses import Outcome, build_webhook_outcome

router = Router()


@router.post("/ses", response=Outcome, summary="An SES notification, by SNS")
def handle_ses_notification(request: HttpRequest) -> Outcome | JsonResponse:
    secret, given = settings.SES_WEBHOOK_SECRET, request.headers.get("Authorization", "")
    if secret and not given:
        # SNS sends its credentials only once it has been challenged.
        challenge = {"WWW-Authenticate": 'Basic realm="PropFlow"'}
        return JsonResponse({"detail": "Credentials are required."}, status=401, headers=challenge)
    if not matches_secret(given.removeprefix("Basic "), base64.b64encode(secret.encode()).decode()):
        raise HttpError(403, "The credentials are wrong.")
    try:
        return build_webhook_outcome(ses.handle_notification(request.body, may_download=False))
    except ses.UnknownTopicError as error:
        raise HttpError(403, str(error)) from None
    except ses.AwsUnavailableError as error:
        raise HttpError(503, str(error)) from None
