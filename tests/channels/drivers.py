"""One test driver for each channel, with a common interface. The default sender is a resident."""

import base64
import hashlib
import hmac
import json
from email import message_from_string, policy
from email.message import EmailMessage
from io import BytesIO
from urllib.parse import urlencode
from uuid import uuid4

from django.conf import settings
from django.utils import timezone
from PIL import Image

from conversations.inbound.photos import fetch_photo, list_due_photo_ids
from conversations.inbound.text_attachments import fetch_pending_text_attachments
from conversations.models import Channel, Message
from conversations.outbound.delivery import deliver_outbound
from conversations.outbound.scheduling import iter_due_outbound, update_schedule
from dispatch.pipeline.process import process_message_synchronously
from tests.fakes import telegram, twilio

PHONE, MAILBOX, CHAT_ID = "+15125550110", "tasha.greer@example.com", 5_000_000_001
PROPERTY_PHONE, PROPERTY_MAILBOX, ON_CALL_PHONE = "+15125550100", "juniper@example.com", "+15125550102"
REGION = "us-east-1"
TOPIC = f"arn:aws:sns:{REGION}:123456789012:mail"
VOICE_SECRET = "voice-secret"


def deliver_due_outbound(send_command=lambda row: None):
    update_schedule()
    while due := list(iter_due_outbound()):
        for _, outbound_id in due:
            deliver_outbound(outbound_id, send_command)


def run_pending_jobs():
    """Run the pending jobs synchronously."""
    fetch_pending_text_attachments()
    for message in Message.objects.filter(status__in=Message.WAITING).order_by("id"):
        process_message_synchronously(message)
    for photo_id in list_due_photo_ids():
        fetch_photo(photo_id)
    deliver_due_outbound()


def build_image_bytes(kind="PNG", size=(40, 30), **options):
    data = BytesIO()
    Image.new("RGB", size, "teal").save(data, kind, **options)
    return data.getvalue()


class ChannelDriver:
    def __init__(self, client, provider=None):
        self.client, self.provider = client, provider

    def send_message(self, text, **fields):
        response = self.post(self.build_payload(text, **fields))
        assert response.status_code == 200, response.content
        run_pending_jobs()
        return Message.objects.order_by("id").last()

    def post_json(self, path, payload, headers):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return self.client.post(f"/api/webhooks/{path}", body, "text/plain", headers=headers)


class SmsDriver(ChannelDriver):
    channel, secret_setting = Channel.SMS, "TWILIO_AUTH_TOKEN"

    def build_payload(self, words, to=PROPERTY_PHONE, sender=PHONE, **fields):
        return twilio.build_sms_form(sender, to, words, **fields)

    def post(self, payload, secret=twilio.AUTH_TOKEN, path=twilio.WEBHOOK_PATH):
        form = payload if isinstance(payload, dict) else {}
        headers = twilio.build_signature_headers(settings.PUBLIC_URL + path, form, secret)
        return self.client.post(path, urlencode(form), "application/x-www-form-urlencoded", headers=headers)

    def list_delivered_texts(self):
        return self.provider.get_texts_to(PHONE)


class EmailDriver(ChannelDriver):
    channel, secret_setting = Channel.EMAIL, "SES_WEBHOOK_SECRET"

    def build_mail(self, words, sender=MAILBOX, subject="", headers=None, **content):
        mail = EmailMessage()
        fields = {"From": sender, "To": PROPERTY_MAILBOX, "Subject": subject, "Message-ID": "<first@example.com>"}
        for name, value in (fields | (headers or {})).items():
            mail[name] = value
        mail.set_content(words, **content)
        return mail

    def build_notification(self, words, to=PROPERTY_MAILBOX, receipt=None, **fields):
        raw = bytes(self.build_mail(words, **fields) if isinstance(words, str) else words)
        action = {"type": "SNS", "topicArn": TOPIC, "encoding": "BASE64"}
        return {
            "notificationType": "Received",
            "mail": {"messageId": uuid4().hex, "source": MAILBOX},
            "receipt": {"action": action, "recipients": [to], "dmarcVerdict": {"status": "PASS"}} | (receipt or {}),
            "content": base64.b64encode(raw).decode(),
        }

    def wrap_in_sns_envelope(self, notification):
        return {"Type": "Notification", "TopicArn": TOPIC, "Message": json.dumps(notification)}

    def build_payload(self, words, **fields):
        return self.wrap_in_sns_envelope(self.build_notification(words, **fields))

    def post(self, payload, secret="sns:secret"):
        return self.post_json("ses", payload, {"Authorization": f"Basic {base64.b64encode(secret.encode()).decode()}"})

    def list_accepted_mails(self):
        from moto.ses.models import ses_backends

        return ses_backends["123456789012"][REGION].sent_messages

    def list_mails_to_resident(self):
        mails = (message_from_string(each.raw_data, policy=policy.default) for each in self.list_accepted_mails())
        return [mail for mail in mails if mail["To"] == MAILBOX]

    def list_delivered_texts(self):
        return [mail.get_content().strip() for mail in self.list_mails_to_resident()]


class TelegramDriver(ChannelDriver):
    channel, secret_setting = Channel.TELEGRAM, "TELEGRAM_WEBHOOK_SECRET"
    slug = "juniper"

    def build_payload(self, words, to="juniper", **fields):
        self.slug = to.lstrip("+")
        return telegram.build_update(CHAT_ID, text=words, **fields)

    def post(self, payload, secret=telegram.SECRET):
        return self.post_json(f"telegram/{self.slug}", payload, dict.fromkeys(telegram.HEADERS, secret))

    def share_contact(self, phone=PHONE, owner=CHAT_ID):
        return self.send_message("", contact={"phone_number": phone.lstrip("+"), "user_id": owner, "first_name": "Sam"})

    def list_delivered_texts(self):
        return [each["text"] for each in self.provider.sent]


class VoiceDriver(ChannelDriver):
    channel, secret_setting = Channel.VOICE, "ELEVENLABS_WEBHOOK_SECRET"

    def build_payload(self, words, to=PROPERTY_PHONE, sender=PHONE, call=None, agent="How can I help?", **fields):
        data = {
            "conversation_id": call or f"conv_{uuid4().hex}",
            "transcript": [
                {"role": "agent", "message": agent},
                {"role": "user", "message": words},
                {"role": "agent", "message": None},
            ],
            "metadata": {"phone_call": {"external_number": sender, "agent_number": to}},
        }
        return {"type": "post_call_transcription", "data": data | fields}

    def post(self, payload, secret=VOICE_SECRET, age=0):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        stamp = int(timezone.now().timestamp()) - age
        digest = hmac.new(secret.encode(), b"%d.%s" % (stamp, body), hashlib.sha256).hexdigest()
        return self.post_json("elevenlabs", body, {"ElevenLabs-Signature": f"t={stamp},v0={digest}"})

    def post_during_call(self, endpoint, secret=VOICE_SECRET, **fields):
        return self.post_json(f"elevenlabs/{endpoint}", fields, {"X-PropFlow-Secret": secret})

    def call_tool(self, words, caller=PHONE, call="conv_1"):
        response = self.post_during_call(
            "tool", conversation_id=call, caller_id=caller, called_number=PROPERTY_PHONE, words=words
        )
        return response.json()["say"]

    def list_delivered_texts(self):
        return self.provider.get_texts_to(PHONE)
