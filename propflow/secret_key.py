import secrets
from pathlib import Path

from filelock import FileLock


def read_or_create_secret_key(path: Path) -> str:
    """Return this installation's key, creating it if needed. The lock makes concurrent processes use the same key."""
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
