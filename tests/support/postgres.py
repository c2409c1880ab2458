"""A throw-away Postgres on loopback."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "dummy-postgres-password"


def _binaries():
    on_path = shutil.which("initdb")
    if on_path:
        return Path(on_path).resolve().parent
    installed = list(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not installed:
        raise RuntimeError("Postgres is not installed: initdb is neither on PATH nor in /usr/lib/postgresql/*/bin")
    return max(installed, key=lambda path: float(path.parts[-3])).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(server, url, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            psycopg.connect(url, connect_timeout=5).close()
            return
        except psycopg.OperationalError:
            time.sleep(0.05)
    raise RuntimeError(f"The server did not start: {log.read_text()}")


@contextmanager
def postgres_server():
    """Yield the URL of a new server's superuser, whose password is PASSWORD."""
    with restartable_postgres() as (url, _):
        yield url


@contextmanager
def restartable_postgres():
    """Yield that URL, and a function that stops the server with a signal and starts it again."""
    binaries = _binaries()
    with tempfile.TemporaryDirectory(prefix="forelook-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        options = {"cwd": folder, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        create = ["-D", "data", "-U", "forelook", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8"]
        made = subprocess.run([binaries / "initdb", *create, "--no-locale", "-N"], capture_output=True, **options)
        if made.returncode:
            raise RuntimeError(f"initdb failed: {made.stderr.decode()}")
        port, log = free_port(), folder / "log"
        serve = ["-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        url = f"postgresql://forelook:{PASSWORD}@127.0.0.1:{port}/postgres"

        def start():
            with log.open("w") as output:
                return subprocess.Popen([binaries / "postgres", *serve], stdout=output, stderr=output, **options)

        def restart(how=signal.SIGINT):
            nonlocal server
            server.send_signal(how)
            server.wait(60)
            server = start()
            wait_for(server, url, log)

        server = start()
        try:
            wait_for(server, url, log)
            yield url, restart
        finally:
            server.send_signal(signal.SIGQUIT)  # Unlike SIGTERM, this does not wait for clients to leave.
            server.wait(60)
