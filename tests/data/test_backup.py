"""`backup` and `restore` as an operator runs them, between real installs."""

import io
import json
import shutil
import tarfile
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from moto.server import ThreadedMotoServer

from conversations.inbound.inbox import InboundPackage, store_inbound_message
from conversations.jobs import disable_jobs
from conversations.models import Message
from propflow.data import DataError, archive
from tests.data.conftest import DATABASES
from tests.data.installs import RELEASES_DIRECTORY, call_in_subprocess, run_checked_command, seed_install
from tests.fakes.polling import wait_until
from tests.fakes.real_server import MANAGE_COMMAND
from tests.fakes.twilio import FakeTwilio

BILL = "+15125550113"
RELEASED_BACKUP = RELEASES_DIRECTORY / "0.1.0/backup.tar.gz"


@pytest.fixture(scope="module")
def backups(new_install):
    """Map each database type to (archive path, dump of the install's rows and files)."""
    backups_by_database = {}
    for database in DATABASES:
        install = seed_install(new_install(database))
        run_checked_command(install, "erase_person", "--address", "+15125550172", "--yes")  # The newest conversation.
        run_checked_command(install, "backup", install.directory / "backup.tar.gz")
        backups_by_database[database] = (
            install.directory / "backup.tar.gz",
            call_in_subprocess(install, "dump_rows_and_files"),
        )
    return backups_by_database


@pytest.fixture
def backup(backups):
    return backups["sqlite"][0]


def read_archive_entries(path):
    return {name: content.read() for name, content in archive.iter_entries(path)}


def write_test_archive(entries, path, *more):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
        for entry in more:
            tar.addfile(entry)
    return path


def patch_manifest(entries, change):
    manifest = json.loads(entries[archive.MANIFEST_NAME])
    return entries | {archive.MANIFEST_NAME: json.dumps(manifest | change(manifest)).encode()}


@pytest.mark.parametrize("source", DATABASES)
def test_restore_preserves_rows_and_files_and_reuses_no_id(backups, new_install, source, database):
    path, expected = backups[source]
    install = new_install(database)
    run_checked_command(install, "restore", path)
    assert call_in_subprocess(install, "dump_rows_and_files") == expected
    assert len(expected["files"]) == 5 and expected["rows"]["dispatch.DispatchDecision"]
    assert path.stat().st_mode & 0o077 == 0

    # Decisions still reference the erased conversation's id, so a new conversation must not reuse it.
    inherited = install.run_python("""
new = Conversation.objects.create(property=Property.objects.first(), channel="sms", address="+15125550188")
print(new.pk <= max(DispatchDecision.objects.values_list("conversation_id", flat=True)))
""")
    assert inherited == "False"
    again = install.run("restore", str(path))
    assert again.returncode == 1 and "already has data" in again.stderr


def test_restored_install_resends_nothing_and_starts_workflows_for_open_orders(
    backup, new_install, database, temporal_cli
):
    with FakeTwilio() as twilio:
        install = new_install(database, **twilio.environment, TEMPORAL_CLI=temporal_cli)
        run_checked_command(install, "restore", backup)
        # The sample data uses a simulated clock. Update its timestamps so that nothing is due in real time.
        install.run_python("""
from django.utils import timezone
now = timezone.now()
WorkOrderEvent.objects.update(created_at=now, announced_at=now)
HandOff.objects.update(closed_at=now)
Tour.objects.update(reminded_at=now)
Conversation.objects.update(awaiting=None, awaiting_until=None)
Lease.objects.update(start=None, end=None)
""")
        install.start()
        orders = install.run_python("print(WorkOrder.objects.filter(closed_at=None).count())")
        wait_until(lambda: install.get("/readyz").json()["temporal"])
        wait_until(lambda: call_in_subprocess(install, "count_running_workflows") == int(orders) > 0)
        install.send_sms(BILL, "How much is the late fee?")
        wait_until(lambda: twilio.sent)
        assert [(form["To"], "$75" in form["Body"]) for form in twilio.sent] == [(BILL, True)]
        install.kill()


def test_media_round_trips_through_s3_storage(backups, new_install, tmp_path):
    path, expected = backups["sqlite"]
    moto = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    moto.start()
    try:
        account = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        endpoint = "http://{}:{}".format(*moto.get_host_and_port())
        s3 = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **account)
        keys = {name.upper(): value for name, value in account.items()}
        on_s3 = new_install(DATABASES[-1], MEDIA_BUCKET="moved-photos", AWS_ENDPOINT_URL=endpoint, **keys)
        assert "media storage cannot be used" in on_s3.run("restore", str(path)).stderr

        s3.create_bucket(Bucket="moved-photos")
        run_checked_command(on_s3, "restore", path)
        assert {each["Key"] for each in s3.list_objects_v2(Bucket="moved-photos")["Contents"]} == set(expected["files"])
        lost = min(expected["files"])
        s3.delete_object(Bucket="moved-photos", Key=lost)
        assert lost in run_checked_command(on_s3, "backup", tmp_path / "from-s3.tar.gz").stderr
    finally:
        moto.stop()
    media = [
        {n: c for n, c in read_archive_entries(each).items() if n.startswith("media/")}
        for each in (path, tmp_path / "from-s3.tar.gz")
    ]
    del media[0][f"media/{lost}"]
    assert media[0] == media[1]


def test_restore_failure_at_last_step_rolls_back(backup, new_install, database, tmp_path):
    install = new_install(database)
    run_checked_command(install, "migrate")
    before = call_in_subprocess(install, "dump_rows_and_files")
    orphans = {
        name: content for name, content in read_archive_entries(backup).items() if "/portfolio_unit/" not in name
    }
    failed = install.run("restore", str(write_test_archive(orphans, tmp_path / "orphans.tar.gz")))
    assert failed.returncode == 1 and "Nothing was restored" in failed.stderr
    assert call_in_subprocess(install, "dump_rows_and_files") == before
    assert not [each for each in (install.directory / "media").rglob("*") if each.is_file()]
    run_checked_command(install, "restore", backup)


def test_later_release_migrates_restored_backup(backup, new_install, database, tmp_path):
    shutil.copytree(Path(MANAGE_COMMAND[1]).with_name("conversations") / "migrations", tmp_path / "later")
    latest = max(each.stem for each in (tmp_path / "later").glob("0*.py"))
    (tmp_path / "later/9999_later.py").write_text(f"""
from django.db import migrations

class Migration(migrations.Migration):
    dependencies = [("conversations", "{latest}")]
    operations = [
        migrations.RenameField("message", "subject", "heading"),
        migrations.RunSQL("UPDATE conversations_message SET heading = upper(heading)"),
    ]
""")
    (tmp_path / "later_settings.py").write_text(
        "from propflow.settings import *\nMIGRATION_MODULES = {'conversations': 'later'}"
    )
    install = new_install(database, DJANGO_SETTINGS_MODULE="later_settings", PYTHONPATH=str(tmp_path))
    run_checked_command(install, "migrate")
    run_checked_command(install, "restore", backup)
    query = "SELECT heading FROM conversations_message WHERE heading <> ''"
    assert (
        install.run_python(
            f"from django.db import connection; c = connection.cursor(); c.execute({query!r}); print(c.fetchall())"
        )
        == "[('OCARINA',)]"
    )


def capture_restore_error(path):
    with pytest.raises(CommandError, match="Nothing was restored") as refused:
        call_command("restore", path)
    return str(refused.value)


def test_bit_flip_is_rejected_as_corruption_or_changes_no_entry(tmp_path):
    """Some bits carry no content: the gzip timestamp, padding, and a back-reference that moves to identical bytes."""
    original, entries, path = RELEASED_BACKUP.read_bytes(), read_archive_entries(RELEASED_BACKUP), tmp_path / "bad"
    size, outcomes = len(original), Counter()
    for index in (*range(0, 700, 3), *range(700, size, 97), *range(size - 30, size)):
        damaged = bytearray(original)
        damaged[index] ^= 1 << index % 8
        path.write_bytes(damaged)
        try:
            archive.validate_archive(path)
        except DataError:
            assert "damaged" in capture_restore_error(path), index
            outcomes["refused"] += 1
        else:
            assert read_archive_entries(path) == entries, index
            outcomes["harmless"] += 1
    assert outcomes["refused"] > outcomes["harmless"] > 0


def test_a_truncated_foreign_or_newer_archive_is_refused_before_the_database_is_opened(tmp_path):
    whole, entries, path = RELEASED_BACKUP.read_bytes(), read_archive_entries(RELEASED_BACKUP), tmp_path / "bad"
    for content in (whole[:-1], whole[: len(whole) // 2]):
        path.write_bytes(content)
        assert "damaged" in capture_restore_error(path)
    for content in (b"", b"SQLite format 3\0"):
        path.write_bytes(content)
        assert "not a PropFlow backup" in capture_restore_error(path)
    for foreign in ({}, {"notes.txt": b"Hello"}, {archive.MANIFEST_NAME: b"[]"}, entries | {"manage.py": b""}):
        assert "not a PropFlow backup" in capture_restore_error(write_test_archive(foreign, path))
    for change in (lambda _: {"format": 2}, lambda was: {"migrations": [*was["migrations"], ["work", "9999_later"]]}):
        assert "newer PropFlow" in capture_restore_error(write_test_archive(patch_manifest(entries, change), path))
    assert "cannot be read" in capture_restore_error(tmp_path / "absent")


def test_path_or_link_outside_media_directory_is_rejected(tmp_path):
    entries, path, outside = read_archive_entries(RELEASED_BACKUP), tmp_path / "bad", tmp_path / "outside"
    for name in ("media/../outside", f"media/{outside}", str(outside), "media/..\\outside"):
        assert "unsafe path" in capture_restore_error(write_test_archive(entries | {name: b"x"}, path))
    link = tarfile.TarInfo("media/photos")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
    assert "holds a link" in capture_restore_error(write_test_archive(entries, path, link))
    assert not outside.exists()


def receive_sms(number, property):
    with disable_jobs():
        store_inbound_message(
            InboundPackage("sms", "twilio", f"SM{number}", f"+1512556{number:04}", property.sms, property.pk, "Hi")
        )
    connection.close()


@pytest.mark.django_db(transaction=True)
def test_backup_is_consistent_and_does_not_block_inbound_messages(juniper, tmp_path, monkeypatch):
    receive_sms(0, juniper)
    add, arrivals = archive.ArchiveWriter.add, iter(range(1, 1000))

    def add_as_a_text_arrives(*arguments):
        with ThreadPoolExecutor(1) as server:
            server.submit(receive_sms, next(arrivals), juniper).result()
        add(*arguments)

    monkeypatch.setattr(archive.ArchiveWriter, "add", add_as_a_text_arrives)
    call_command("backup", tmp_path / "backup")
    kept = {
        name.split("/")[1]: rows.count(b"\n")
        for name, rows in read_archive_entries(tmp_path / "backup").items()
        if "/" in name
    }
    assert (kept["conversations_conversation"], kept["conversations_message"]) == (1, 1)
    assert Message.objects.count() > 5
    with pytest.raises(CommandError, match="already exists"):
        call_command("backup", tmp_path / "backup")


@pytest.mark.django_db(transaction=True)
def test_backup_memory_usage_is_bounded(tmp_path):
    Message.objects.bulk_create(Message(external_id=number, body="x" * 4000) for number in range(10_000))
    tracemalloc.start()
    call_command("backup", tmp_path / "backup")
    archive.validate_archive(tmp_path / "backup")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000_000  # Half the total size of the message bodies.
