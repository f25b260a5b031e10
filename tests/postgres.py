"""A throw-away PostgreSQL cluster on loopback. `postgres_url` is a fresh, empty database in it."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

PASSWORD = "open-sesame-7"
_numbers = itertools.count()


def find_programs():
    """The folder that holds the server's programs, or None."""
    on_path = [Path(path).resolve()] if (path := shutil.which("initdb")) else []
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True) + on_path
    return found[0].parent if found else None


@contextmanager
def cluster():
    """Yield the URL of a new server, less a database's name."""
    programs = find_programs()
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="sqlmln-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, f"{folder}/password"):
                shutil.chown(path, user)
        run(
            "initdb",
            "-U",
            "analyst",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c full_page_writes=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def create_database(server):
    import psycopg

    name = f"test_{next(_numbers)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


@pytest.fixture(scope="session")
def postgres_server():
    if not find_programs() or not find_spec("psycopg"):
        reason = "needs PostgreSQL's server programs (apt install postgresql) and sqlmln[postgres]"
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(reason)
    with cluster() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    return create_database(postgres_server)
