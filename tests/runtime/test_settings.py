"""Production settings, each loaded in a new process."""

import json

import boto3
import pytest
from django.core.management import CommandError, call_command
from moto.server import ThreadedMotoServer

from tests.fakes.real_server import Server


@pytest.mark.parametrize("command", ["web", "worker", "sweep", "maestro"])
def test_production_command_without_shared_broker_reports_missing_setting(command, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "")
    with pytest.raises(CommandError, match="Set REDIS_URL.*use `serve`"):
        call_command(command)


def test_https_enables_secure_cookies_and_hsts(tmp_path):
    seen = Server(tmp_path, PUBLIC_URL="https://homes.example.com").run_python("""
import json
from django.conf import settings
from django.test import Client
answer = Client().get("/nowhere", headers={"Host": "homes.example.com", "X-Forwarded-Proto": "https"})
hsts = "Strict-Transport-Security" in answer
print(json.dumps([hsts, settings.SESSION_COOKIE_SECURE, settings.CSRF_COOKIE_SECURE, not settings.DEBUG]))
""")
    assert json.loads(seen) == [True] * 4


def test_bucket_setting_selects_s3_storage(tmp_path):
    moto = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    moto.start()
    try:
        account = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        endpoint = "http://{}:{}".format(*moto.get_host_and_port())
        s3 = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **account)
        s3.create_bucket(Bucket="kept-photos")
        keys = {name.upper(): value for name, value in account.items()}
        Server(tmp_path, MEDIA_BUCKET="kept-photos", AWS_ENDPOINT_URL=endpoint, **keys).run_python(
            "import io; Photo().file.storage.save('photos/a.jpg', io.BytesIO(b'pixels'))"
        )
        assert s3.get_object(Bucket="kept-photos", Key="photos/a.jpg")["Body"].read() == b"pixels"
        assert not (tmp_path / "media").exists()
    finally:
        moto.stop()
