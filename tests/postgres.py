"""A throwaway Postgres cluster on loopback. Import the `postgres_url` fixture into a test module."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

# Postgres refuses to run as root.
_OWNER = "postgres" if os.geteuid() == 0 else None


@pytest.fixture(scope="session")
def postgres_url():
    """The superuser's URL, password included, of an empty cluster."""
    with cluster() as url:
        yield url


@contextmanager
def cluster():
    programs = _programs()
    password, port = secrets.token_hex(8), _free_port()
    # Not pytest's own temporary folder, which only the current user may enter.
    with tempfile.TemporaryDirectory(prefix="dq-postgres-") as name:
        folder, data = Path(name), f"{name}/data"
        (folder / "password").write_text(password)
        if _OWNER:
            for path in (folder, folder / "password"):
                shutil.chown(path, _OWNER)

        def run(program, *arguments):
            command = [programs / program, "-D", data, *arguments]
            subprocess.run(command, cwd=folder, user=_OWNER, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--wait", "-l", "log", "-o", options)
        try:
            yield f"postgresql://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "--wait", "-m", "immediate")


def _programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("Postgres is not installed (no initdb on PATH or under /usr/lib/postgresql)")
    return Path(found).resolve().parent


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
