"""Translation of `EMAIL_URL` into an entry of Django's `MAILERS` setting."""

from typing import Any

import environ

SMTP_TIMEOUT_SECONDS = 10
# For each backend that takes options: django-environ's key, and the backend's option name.
BACKEND_OPTIONS = {
    "django.core.mail.backends.smtp.EmailBackend": {
        "EMAIL_HOST": "host",
        "EMAIL_PORT": "port",
        "EMAIL_HOST_USER": "username",
        "EMAIL_HOST_PASSWORD": "password",
        "EMAIL_USE_TLS": "use_tls",
        "EMAIL_USE_SSL": "use_ssl",
    },
    "django.core.mail.backends.filebased.EmailBackend": {"EMAIL_FILE_PATH": "file_path"},
}


def parse_mailer_url(url: str) -> dict[str, Any]:
    parsed = environ.Env.email_url_config(url)
    backend = parsed["EMAIL_BACKEND"]
    options = {option: parsed[key] for key, option in BACKEND_OPTIONS.get(backend, {}).items() if parsed.get(key)}
    if "host" in options:
        options["timeout"] = SMTP_TIMEOUT_SECONDS
    return {"BACKEND": backend, "OPTIONS": options}
