"""Writing the Bayesian Interchange Format. BIF has no escapes, so what it can't hold is percent-encoded."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from sqlmln.tabular.bayesnet.dag import Dag
from sqlmln.tabular.coding import Coding

VERSION = 1
EMPTY = "%"
# BIF's punctuation, the start of a comment, and a keyword before what pgmpy would take for a number.
_UNSAFE = re.compile(
    r'[%,;(){}|"\\\x00-\x1f\x7f]|[^\S ]|^ | $|/(?=[/*])'
    r"|(?=(?:table|default) *[-+.0-9eE])."
)


def format_bif(coding: Coding, dag: Dag, tables: Sequence[NDArray[np.float64]], score: float | None) -> str:
    names = [_escape(name).replace(" ", "%20") for name in coding.names]
    values = [[_escape(value) for value in column.values] for column in coding.columns]
    # With no comma in a list, readers split it at spaces.
    values = [own if len(own) > 1 else [own[0].replace(" ", "%20")] for own in values]
    lines = ["network learned {", f"  property sqlmln_format = {VERSION};"]
    lines += [] if score is None else [f"  property score = {score!r};"]
    lines += ["}"]
    for name, own, column in zip(names, values, coding.columns, strict=True):
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};"]
        if column.edges is not None:
            lines += [f"  property bin_edges = {' '.join(map(repr, column.edges))};"]
        lines += ["}"]
    for name, parents, table in zip(names, dag, tables, strict=True):
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        lines += [f"probability ( {name}{given} ) {{"]
        rows = table.reshape(-1, table.shape[-1]).tolist()
        for key, row in zip(product(*(values[parent] for parent in parents)), rows, strict=True):
            lines += [f"  {'(' + ', '.join(key) + ')' if parents else 'table'} {', '.join(map(repr, row))};"]
        lines += ["}"]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text) or EMPTY
