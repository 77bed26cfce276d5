from django.conf import settings
from django.http import HttpRequest
from ninja import Router, Schema
from ninja.errors import HttpError

from conversations.channels import voice
from conversations.channels.base import matches_secret
from conversations.jobs import disable_jobs
from conversations.models import Message
from dispatch.pipeline.process import process_message_synchronously
from propflow.api.webhooks.responses import Outcome, build_webhook_outcome
from propflow.api.webhooks.voice_response import build_voice_response

router = Router()


class CallStart(Schema):
    type: str = "conversation_initiation_client_data"
    dynamic_variables: dict[str, str]


class Spoken(Schema):
    say: str


@router.post("/elevenlabs", response=Outcome, summary="A call's transcript, after it has ended")
def handle_elevenlabs_transcript(request: HttpRequest) -> Outcome:
    signature = request.headers.get("ElevenLabs-Signature", "")
    if not (signature and voice.has_valid_signature(request.body, signature)):
        raise HttpError(403, "The signature is wrong, old or missing.")
    return build_webhook_outcome(voice.handle_transcript(request.body))


@router.post("/elevenlabs/initiation", response=CallStart, summary="What is on file, as a call starts")
def handle_elevenlabs_initiation(request: HttpRequest) -> CallStart:
    _check_secret(request)
    return CallStart(
        dynamic_variables=voice.build_dynamic_variables(voice.Initiation.parse(request.body).called_number or "")
    )


@router.post("/elevenlabs/tool", response=Spoken, summary="What a caller has just said")
def handle_elevenlabs_tool(request: HttpRequest) -> Spoken:
    _check_secret(request)
    with disable_jobs():  # The caller is waiting, so the pipeline runs synchronously.
        message = voice.handle_tool_call(voice.ToolCall.parse(request.body))
    process_message_synchronously(message)
    return Spoken(say=build_voice_response(Message.objects.select_related("conversation__property").get(pk=message.pk)))


def _check_secret(request: HttpRequest) -> None:
    if not matches_secret(request.headers.get("X-PropFlow-Secret", ""), settings.ELEVENLABS_TOOL_SECRET):
        raise HttpError(403, "The secret is wrong or missing.")
