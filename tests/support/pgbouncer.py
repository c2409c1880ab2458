"""A throw-away PgBouncer on loopback, in front of a test's Postgres."""

import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from support.postgres import free_port, wait_for

SETTINGS = """\
[databases]
* = host={host} port={port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = {mode}
default_pool_size = {pool_size}
"""


@contextmanager
def pgbouncer(url, *, mode="transaction", pool_size=20):
    """Yield a URL that reaches the database of `url` through a new PgBouncer, as the same user.

    `pool_size` is the most connections that it opens to Postgres. With 1, every client shares one session.
    """
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    if not program:
        raise RuntimeError("PgBouncer is not installed: pgbouncer is neither on PATH nor in /usr/sbin")
    target, listen = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="forelook-pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{target.username}" "{target.password}"\n')
        (folder / "settings.ini").write_text(
            SETTINGS.format(host=target.hostname, port=target.port, listen=listen, mode=mode, pool_size=pool_size)
        )
        options = {"cwd": folder, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PgBouncer refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            for path in (folder, *folder.iterdir()):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            options.update(user=nobody.pw_uid, group=nobody.pw_gid, extra_groups=[])
        log = folder / "log"
        with log.open("w") as output:
            server = subprocess.Popen([program, "settings.ini"], stdout=output, stderr=output, **options)
        try:
            pooled = target._replace(netloc=f"{target.username}:{target.password}@127.0.0.1:{listen}").geturl()
            wait_for(server, pooled, log)
            yield pooled
        finally:
            server.kill()
            server.wait(60)
