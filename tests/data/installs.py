"""Helpers that run commands on complete installs, each in its own directory.

Run as a script, it saves this release's database, media and backup under releases/:

    python -m tests.data.installs
"""

import gzip
import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import django

RELEASES_DIRECTORY = Path(__file__).with_name("releases")


def call_in_subprocess(install, function):
    """Call a function of `subprocess_helpers` in the install's own process."""
    return json.loads(
        install.run_python(f"import json, tests.data.subprocess_helpers as it; print(json.dumps(it.{function}()))")
    )


def run_checked_command(install, *arguments):
    result = install.run(*map(str, arguments))
    assert result.returncode == 0, result.stderr
    return result


def seed_install(install):
    install.run_python("import tests.data.subprocess_helpers as it; it.migrate_and_seed()")
    return install


def save_release_snapshot():
    from tests.fakes.real_server import Server

    snapshot_directory = RELEASES_DIRECTORY / version("propflow")
    shutil.rmtree(snapshot_directory, ignore_errors=True)
    snapshot_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as directory:
        install = seed_install(Server(Path(directory), DATABASE_URL="", REDIS_URL="", MEDIA_BUCKET=""))
        run_checked_command(install, "backup", snapshot_directory / "backup.tar.gz")
        (snapshot_directory / "contents.json").write_text(
            json.dumps(call_in_subprocess(install, "dump_migration_invariants"), indent=1) + "\n"
        )
        install.run_python("from django.db import connection as c; c.cursor().execute('VACUUM'); c.close()")
        (snapshot_directory / "propflow.sqlite3.gz").write_bytes(
            gzip.compress((install.directory / "propflow.sqlite3").read_bytes())
        )
        shutil.copytree(install.directory / "media", snapshot_directory / "media")
    print(f"Wrote {snapshot_directory}")


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    save_release_snapshot()
