"""A throwaway PostgreSQL and Redis on free loopback ports, with their default durability.

    with Postgres() as postgres, Redis() as redis:
        use(postgres.url, redis.url)
        postgres.restart()

As a script, it runs a command with TEST_DATABASE_URL and TEST_REDIS_URL pointing at them:

    python -m tests.fakes.services .venv/bin/pytest
"""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import redis

from tests.fakes.ports import reserve_port

START_TIMEOUT_SECONDS = 60


class NotInstalledError(Exception):
    pass


def find_program(name, package):
    """Return the path of `name` from PATH, or else from Debian's newest PostgreSQL directory."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: -float(path.parts[-3]))
    if found := shutil.which(name) or next(iter(debian), None):
        return str(found)
    raise NotInstalledError(f"{name} was not found. Install {package} (on Debian: apt-get install {package}).")


class Service:
    """A server process with its own directory. Its port and data persist across restarts."""

    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = reserve_port()
        self.process = None
        self.run_as = {}

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix=f"propflow-{type(self).__name__.lower()}-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def prepare(self):
        pass

    def spawn(self, *command):
        with (self.directory / "output.log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log, **self.run_as)

    def build_start_error(self):
        return RuntimeError(f"{type(self).__name__} did not start:\n{(self.directory / 'output.log').read_text()}")

    def start(self):
        self.process = self.spawn(*self.build_command())
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.build_start_error()
            time.sleep(0.05)

    def stop(self):
        """Stop without flushing, to simulate a crash."""
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Postgres(Service):
    stop_signal = signal.SIGQUIT  # Immediate shutdown. SIGKILL would leave its child processes running.

    def __init__(self):
        super().__init__()
        self.programs = Path(find_program("initdb", "postgresql")).resolve().parent
        self.password = secrets.token_hex(16)
        self.url = self.build_url("postgres")

    def build_url(self, database):
        return f"postgres://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, name):
        """Create an empty database and return its URL."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.build_url(name)

    def prepare(self):
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("nobody")
            self.run_as = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            os.chown(self.directory, user.pw_uid, user.pw_gid)
        password_file = self.directory / "password"
        password_file.write_text(self.password)
        password_file.chmod(0o644)  # The directory is private.
        options = ["-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C"]
        if self.spawn(self.programs / "initdb", "-D", "data", "--no-sync", *options).wait():
            raise self.build_start_error()

    def build_command(self):
        # No Unix socket, and room for every thread of several web and worker processes.
        address_options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self.programs / "postgres", "-D", "data", *address_options, "-c", "max_connections=300"]

    def is_ready(self):
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    stop_signal = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self.program = find_program("redis-server", "redis-server")
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def build_command(self):
        return [self.program, "--bind", "127.0.0.1", "--port", str(self.port)]

    def is_ready(self):
        try:
            with redis.Redis.from_url(self.url, socket_timeout=5) as client:
                return client.ping()
        except redis.RedisError:
            return False


def main(command):
    if not command:
        return __doc__
    try:
        with Postgres() as postgres, Redis() as broker:
            addresses = {"TEST_DATABASE_URL": postgres.url, "TEST_REDIS_URL": broker.url}
            return subprocess.call(command, env=os.environ | addresses)
    except NotInstalledError as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
