"""A fake Telegram Bot API. `sent` holds the payload of each accepted sendMessage request."""

import json
from itertools import count

from tests.fakes.server import FakeServer

TOKEN = "7000001:fake-bot-token"
SECRET = "fake-webhook-secret"
HEADERS = {"X-Telegram-Bot-Api-Secret-Token": SECRET}
_ids = count(1)


def build_update(chat_id, kind="message", **fields):
    number = next(_ids)
    sender = {"id": chat_id, "is_bot": False, "first_name": "Sam"}
    message = {"message_id": number, "date": 1804000000, "from": sender, "chat": {"id": chat_id, "type": "private"}}
    return {"update_id": number, kind: message | fields}


class FakeTelegram(FakeServer):
    def __init__(self):
        super().__init__()
        self.sent = []
        self.files = {}  # Bytes by file id.

    def configure(self, settings, slug="juniper"):
        settings.TELEGRAM_BASE_URL = self.url
        settings.TELEGRAM_WEBHOOK_SECRET = SECRET
        settings.TELEGRAM_BOT_TOKENS = {f"TELEGRAM_BOT_TOKEN_{slug.upper()}": TOKEN}

    def fail(self, status=500, times=1, **parameters):
        self.upcoming.extend([_build_error_response(status, **parameters)] * times)

    def answer(self, request):
        if request.path.startswith(f"/file/bot{TOKEN}/photos/"):
            return 200, self.files[request.path.rpartition("/")[2]]
        fields = json.loads(request.body)
        if request.path == f"/bot{TOKEN}/sendMessage":
            self.sent.append(fields)
            return 200, {"ok": True, "result": {"message_id": len(self.sent)}}
        if request.path == f"/bot{TOKEN}/getFile":
            found = {"ok": True, "result": {"file_path": f"photos/{fields['file_id']}"}}
            return (200, found) if fields["file_id"] in self.files else _build_error_response(400)
        return _build_error_response(404)


def _build_error_response(status, **parameters):
    return status, {"ok": False, "error_code": status, "description": "Refused", "parameters": parameters}
