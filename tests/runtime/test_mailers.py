"""`EMAIL_URL`, read by a new process that sends mail to an SMTP server on loopback."""

import ssl
from email import message_from_bytes
from types import SimpleNamespace

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.fakes.ports import reserve_port
from tests.fakes.real_server import Server


@pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")
@pytest.mark.parametrize("scheme", ["smtp", "smtp+tls", "smtp+ssl"])
def test_email_url_sets_the_host_credentials_and_encryption(scheme, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    credentials, envelopes = [], []

    def record_credentials(server, session, envelope, mechanism, data):
        credentials.append((data.login, data.password))
        return AuthResult(success=True)

    async def record_envelope(server, session, envelope):
        envelopes.append(envelope)
        return "250 OK"

    smtp = Controller(
        SimpleNamespace(handle_DATA=record_envelope),
        hostname="127.0.0.1",
        port=reserve_port(),
        authenticator=record_credentials,
        auth_required=True,
        auth_require_tls=scheme == "smtp+tls",
        tls_context=context if scheme == "smtp+tls" else None,
        ssl_context=context if scheme == "smtp+ssl" else None,
        ready_timeout=60,
    )
    smtp.start()
    try:
        result = Server(
            tmp_path,
            EMAIL_URL=f"{scheme}://office%40example.com:p%40ss%2Fword@127.0.0.1:{smtp.port}",
            EMAIL_FROM="office@example.com",
            SSL_CERT_FILE=str(tmp_path / "ca.pem"),
        ).run("sendtestemail", "dana@example.com")
    finally:
        smtp.stop()
    assert (result.returncode, result.stderr) == (0, "")
    assert credentials == [(b"office@example.com", b"p@ss/word")]
    [envelope] = envelopes
    assert (envelope.mail_from, envelope.rcpt_tos) == ("office@example.com", ["dana@example.com"])
    assert message_from_bytes(envelope.content)["Subject"].startswith("Test email")
