"""The `sqlmln` command: options in, tables or JSON out."""

import atexit
import gc
import importlib
import io
import pkgutil
import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from sqlmln.cli import commands
from sqlmln.errors import InputError
from sqlmln.garbage import rare_collections


@rare_collections()
def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A user's mistake exits with status 2 and one message."""
    app = typer.Typer(
        help="Learn weighted rules from the database you already have, and answer queries with them.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"sqlmln: {message}\n"
    if arguments is None:
        # An exit, unlike the default, removes temporary files and tables.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        # Python's last collection would take seconds after a long search, to free what exiting frees anyway.
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="sqlmln")
    except InputError as error:
        print(f"sqlmln: {error}", file=sys.stderr)
        sys.exit(2)
