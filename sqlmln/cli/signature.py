"""Giving a command more options than its function has."""

import inspect
from collections.abc import Callable, Iterable


def take_options(run: Callable[..., object], parameters: Iterable[inspect.Parameter]) -> None:
    """Make Typer see these parameters on a function that takes any keywords."""
    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
