"""The production settings, isolated from the developer's own data, keys and accounts."""

import atexit
import os
import shutil
import tempfile
from urllib.parse import urlsplit

for name in list(os.environ):
    if name.startswith(
        ("ANTHROPIC_", "TWILIO_", "TELEGRAM_", "ELEVENLABS_", "SES_", "AWS_", "MEDIA_", "PUBLIC_URL", "EMAIL_")
    ):
        del os.environ[name]
# External servers are used only when a TEST_ variable names them.
for name in ("DATABASE_URL", "REDIS_URL", "TEMPORAL_ADDRESS"):
    os.environ[name] = os.environ.get(f"TEST_{name}", "")
if os.environ["REDIS_URL"] and (worker_id := os.environ.get("PYTEST_XDIST_WORKER")):
    # One Redis database for each pytest-xdist worker (gw0, gw1, ...), so that none consumes another's jobs.
    os.environ["REDIS_URL"] = urlsplit(os.environ["REDIS_URL"])._replace(path=worker_id.removeprefix("gw")).geturl()
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["PROPFLOW_DATA"] = tempfile.mkdtemp(prefix="propflow-test-")
atexit.register(shutil.rmtree, os.environ["PROPFLOW_DATA"], ignore_errors=True)

from propflow.settings import *  # noqa: E402, F403
from propflow.settings import DATA_DIR, DATABASES  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file database, so that test threads contend for locks as workers do.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
else:
    DATABASES["default"]["TEST"] = {"NAME": f"propflow_test_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
