"""Isolates the demo from real data and provider accounts. Runs before the settings are read."""

import os
from pathlib import Path

import platformdirs

EXTERNAL_SERVICE_PREFIXES = (
    *("DATABASE_URL", "REDIS_URL", "TEMPORAL_ADDRESS", "TEMPORAL_API_KEY", "TEMPORAL_TLS", "TEMPORAL_NAMESPACE"),
    *("MEDIA_BUCKET", "PUBLIC_URL", "SECRET_KEY", "EMAIL_URL", "TWILIO_", "SES_", "TELEGRAM_", "ELEVENLABS_"),
)


def configure_demo_environment() -> None:
    for name in [name for name in os.environ if name.startswith(EXTERNAL_SERVICE_PREFIXES)]:
        del os.environ[name]
    data = Path(os.environ.get("PROPFLOW_DATA") or platformdirs.user_data_dir("propflow"))
    os.environ.update(PROPFLOW_DATA=str(data / "demo"), PROPFLOW_DEMO="true")
