import pytest

from conversations.channels.email.adapter import get_aws_client
from tests.channels import drivers
from tests.fakes.telegram import FakeTelegram
from tests.fakes.twilio import FakeTwilio


@pytest.fixture(autouse=True)
def _own_media(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path


@pytest.fixture
def twilio(settings, portfolio, clock):
    with FakeTwilio() as fake:
        fake.configure(settings)
        yield fake


@pytest.fixture
def telegram(settings, portfolio, clock):
    with FakeTelegram() as fake:
        fake.configure(settings)
        yield fake


@pytest.fixture
def aws(settings, portfolio, clock, monkeypatch):
    from moto import mock_aws

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "testing")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "testing")
    settings.SES_REGION, settings.SES_TOPIC_ARNS, settings.SES_WEBHOOK_SECRET = (
        drivers.REGION,
        [drivers.TOPIC],
        "sns:secret",
    )
    get_aws_client.cache_clear()
    with mock_aws():
        get_aws_client("ses", drivers.REGION).verify_domain_identity(Domain="example.com")
        yield lambda service: get_aws_client(service, drivers.REGION)


@pytest.fixture
def sms(client, twilio):
    return drivers.SmsDriver(client, twilio)


@pytest.fixture
def email(client, aws):
    return drivers.EmailDriver(client)


@pytest.fixture
def chat(client, telegram):
    return drivers.TelegramDriver(client, telegram)


@pytest.fixture
def voice(client, twilio, settings):
    settings.ELEVENLABS_WEBHOOK_SECRET = settings.ELEVENLABS_TOOL_SECRET = drivers.VOICE_SECRET
    return drivers.VoiceDriver(client, twilio)


@pytest.fixture(params=["sms", "email", "chat", "voice"])
def channel_driver(request):
    return request.getfixturevalue(request.param)
