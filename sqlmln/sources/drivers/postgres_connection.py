"""Connecting to PostgreSQL without ever showing a password."""

import re
from typing import Any

from sqlmln.errors import InputError, Place

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise InputError("PostgreSQL needs its driver. Run: pip install 'sqlmln[postgres]'") from None

Connection = psycopg.Connection[Any]
_CONNECT_SECONDS = 10


def connect(url: str) -> Connection:
    settings = _settings(url)
    defaults: dict[str, Any] = {
        "connect_timeout": _CONNECT_SECONDS,
        "application_name": "sqlmln",
        "client_encoding": "UTF8",
    }
    try:
        return psycopg.connect(**(defaults | settings), autocommit=True)
    except psycopg.Error as error:
        cause = str(error).splitlines()[0].rstrip(".")
        if password := settings.get("password"):
            cause = cause.replace(password, "…")
        raise InputError(
            f"{cause}. Check that the server is running, and the host, database, user and password.",
            Place(safe_name(url)),
        ) from None


def safe_name(data: str | Connection) -> str:
    """The address, less its password and options."""
    parts = _settings(data) if isinstance(data, str) else data.info.get_parameters()
    user = f"{parts['user']}@" if "user" in parts else ""
    port = f":{parts['port']}" if "port" in parts else ""
    return f"postgresql://{user}{parts.get('host', '')}{port}/{parts.get('dbname', '')}"


def _settings(url: str) -> dict[str, Any]:
    # A bare @ or / in a password would move part of it to the host, port or database, which messages show.
    try:
        settings: dict[str, Any] = conninfo_to_dict(url)
        is_sound = re.fullmatch(r"\w+://([^@/]*@)?[^@?&]*(\?.*)?", url, re.DOTALL)
        if is_sound and re.fullmatch(r"[\d,]*", settings.get("port", "")):
            return settings
    except (psycopg.Error, UnicodeError):
        pass
    raise InputError(
        "The PostgreSQL address can't be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 "
        "for @, %2F for / and %25 for % in a name or password, or put the password in PGPASSWORD."
    )
