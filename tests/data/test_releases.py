"""This release must load the data of every earlier release. Never regenerate a shipped release's files."""

import gzip
import json
import shutil
from importlib.metadata import version

import pytest

from tests.data.installs import RELEASES_DIRECTORY, call_in_subprocess, run_checked_command

SNAPSHOT_VERSIONS = sorted(directory.name for directory in RELEASES_DIRECTORY.glob("*/"))
EXPECTED_VIEW_NAMES = {
    "today",
    "conversation",
    "work-order",
    "turnover",
    "tour",
    "verification",
    "trace",
    "photo",
    "setup-person",
}


def assert_data_preserved(install, release):
    expected, actual = (
        json.loads((RELEASES_DIRECTORY / release / "contents.json").read_text()),
        call_in_subprocess(install, "dump_migration_invariants"),
    )
    assert expected.pop("counts").items() <= actual.pop("counts").items()
    assert actual == expected


def test_current_release_has_saved_fixtures():
    assert version("propflow") in SNAPSHOT_VERSIONS, "Run `python -m tests.data.installs`."


@pytest.mark.parametrize("release", SNAPSHOT_VERSIONS)
def test_release_data_directory_migrates_and_every_view_renders(new_install, release):
    install = new_install()
    (install.directory / "propflow.sqlite3").write_bytes(
        gzip.decompress((RELEASES_DIRECTORY / release / "propflow.sqlite3.gz").read_bytes())
    )
    shutil.copytree(RELEASES_DIRECTORY / release / "media", install.directory / "media")
    run_checked_command(install, "migrate")
    assert_data_preserved(install, release)
    assert set(call_in_subprocess(install, "walk_dashboard_pages")) >= EXPECTED_VIEW_NAMES


@pytest.mark.parametrize("release", SNAPSHOT_VERSIONS)
def test_release_backup_restores(new_install, database, release):
    install = new_install(database)
    run_checked_command(install, "restore", RELEASES_DIRECTORY / release / "backup.tar.gz")
    assert_data_preserved(install, release)
