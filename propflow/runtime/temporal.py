"""Finding the Temporal CLI and running its development server."""

import asyncio
import logging
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from django.conf import settings
from filelock import FileLock
from temporalio.testing import WorkflowEnvironment

from dispatch.work.maestro.workflow import SEARCH_KEYS
from propflow.runtime.ports import LOOPBACK, find_free_port

logger = logging.getLogger(__name__)
START_TIMEOUT_SECONDS = 60
INSTALL_TIMEOUT_SECONDS = 600
# The program replaces the shell. A subshell waits for EOF on stdin, which also occurs when this process gets
# SIGKILL, and then kills the program's process group.
SUPERVISOR_SCRIPT = 'exec 3<&0; (read _ <&3; kill -9 0) & exec "$@" 3<&- </dev/null'


def spawn_supervised_process(command: list[str], log: Path) -> subprocess.Popen[bytes]:
    """Start a child process that is killed when this process exits or its `with` block ends."""
    with log.open("wb") as output:
        return subprocess.Popen(
            ["/bin/sh", "-c", SUPERVISOR_SCRIPT, "sh", *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def find_cli() -> str | None:
    """TEMPORAL_CLI if it is set; else from PATH; else installed into the cache directory, which can take minutes."""
    if settings.TEMPORAL_CLI:
        return shutil.which(settings.TEMPORAL_CLI)
    if found := shutil.which("temporal"):
        return found
    install_directory = settings.CACHE_DIR / "temporal"
    settings.CACHE_DIR.mkdir(parents=True, exist_ok=True)
    with FileLock(install_directory.with_suffix(".lock")):
        for install in (_install_from_conda_forge, _download_cli_with_sdk):
            if not install_directory.exists():
                # Renamed when complete, so an interrupted install leaves no partial directory.
                with tempfile.TemporaryDirectory(dir=settings.CACHE_DIR, prefix="temporal-") as temporary_directory:
                    try:
                        install(Path(temporary_directory) / "cli")
                        (Path(temporary_directory) / "cli").rename(install_directory)
                    except Exception as error:
                        logger.warning("Could not get the Temporal CLI by %s (%s).", install.__name__, error)
    return shutil.which("temporal", path=install_directory / "bin")


def _install_from_conda_forge(prefix: Path) -> None:
    command = ["micromamba", "create", "-y", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    with spawn_supervised_process(
        [*command, "temporalio-cli"], settings.CACHE_DIR / "temporal-install.log"
    ) as installer:
        if installer.wait(INSTALL_TIMEOUT_SECONDS):
            raise subprocess.CalledProcessError(installer.returncode, command)


def _download_cli_with_sdk(prefix: Path) -> None:
    """The SDK downloads the CLI only when it starts a server, so start one and keep the executable."""
    directory = prefix / "bin"
    directory.mkdir(parents=True)

    async def start_once() -> None:
        await (await WorkflowEnvironment.start_local(download_dest_dir=str(directory), ip=LOOPBACK)).shutdown()

    asyncio.run(asyncio.wait_for(start_once(), INSTALL_TIMEOUT_SECONDS))
    next(directory.glob("temporal*")).rename(directory / "temporal")


class DevServer:
    """Temporal's development server. It has no authentication, so it listens on loopback only."""

    def __init__(self, cli: str, directory: Path) -> None:
        self.cli = cli
        self.directory = directory
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> str:
        """Start the server, and return its address once it accepts connections."""
        self.stop()
        port = find_free_port()
        command = [self.cli, "server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", str(port)]
        command += ["--db-filename", str(self.directory / "temporal.sqlite3"), "--sqlite-pragma", "journal_mode=WAL"]
        command += ["--namespace", settings.TEMPORAL_NAMESPACE, "--log-level", "error"]
        command += [f"--search-attribute={key.name}=Keyword" for key in SEARCH_KEYS]
        self.process = spawn_supervised_process(command, self.directory / "temporal.log")
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self.running and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, port)) == 0:
                    return f"{LOOPBACK}:{port}"
            time.sleep(0.2)
        self.stop()
        raise ConnectionError("Temporal's development server did not start.")

    def stop(self) -> None:
        if process := self.process:
            self.process = None
            process.communicate()  # Closes stdin, which kills the process group, and waits.
