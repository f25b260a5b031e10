"""Evidence text, one fact a line, parsed in bulk by DuckDB."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlglot import exp

from sqlmln.errors import InputError, LimitError, Place, suggest
from sqlmln.files import PathLike, read_text
from sqlmln.logic.model import Predicate
from sqlmln.sources import trees
from sqlmln.sources.rows import Reading, Rows
from sqlmln.sources.spelling import misspelling_of
from sqlmln.sources.trees import TRUTH, column, named
from sqlmln.sources.workspace import Workspace, literal
from sqlmln.sql.evidence import WORLD

_QUOTED = r'"(?:[^"\\\n]|\\.)*"'
_CONSTANT = rf'(?:{_QUOTED}|[^ ,()"][^,()]*)'
_FACT = rf'[!?]? *(?:`[^`()"]+`|[^ ,()"!?/`]+) *\( *{_CONSTANT} *(?:, *{_CONSTANT} *)*\) *[.;]? *(?://.*)?'
_BLOCK_COMMENT = re.compile(rf'/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))|//.*|{_QUOTED}|\([^()"\n ]*\)')
_ODD_SPACES = "\t\f\v\N{NO-BREAK SPACE}"
_LONGEST_LINE = 1_000_000

# The escapes are those of model files.
_UNESCAPED = r"""array_to_string(list_transform(
    regexp_extract_all(word[2:-2], '\\([\\"`nrt]|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})|.'),
    lambda piece: CASE length(piece) WHEN 1 THEN piece
        WHEN 2 THEN translate(piece[2], 'nrt', chr(10) || chr(13) || chr(9))
        ELSE coalesce(try(chr(('0x' || piece[3:])::INTEGER)), piece) END), '')"""

# Most lines need only a split at commas; a regular expression that captures costs many times as much.
_PARSE = rf"""
    SELECT * EXCLUDE (line, head),
        CASE WHEN regexp_full_match(line, '{_FACT}') THEN trim(ltrim(head, '!? '), '`') END AS predicate,
        CASE WHEN starts_with(line, '!') THEN 0 WHEN NOT starts_with(line, '?') THEN 1 END::TINYINT AS truth,
        CASE WHEN contains(line, '"')
        THEN list_transform(
            regexp_extract_all(regexp_extract(line, '\(((?: *{_CONSTANT} *,?)+)\)', 1), '{_CONSTANT}'),
            lambda word: CASE WHEN NOT starts_with(word, '"') THEN rtrim(word)
                WHEN contains(word, '\') THEN {_UNESCAPED} ELSE word[2:-2] END)
        ELSE list_transform(
            string_split(split_part(split_part(line, ')', 1), '(', 2), ','), lambda word: trim(word))
        END AS arguments
    FROM (
        SELECT * REPLACE (trim(line) AS line), trim(split_part(line, '(', 1)) AS head FROM lines
    )
    WHERE line <> '' AND NOT starts_with(line, '//')
"""


class EvidenceFile:
    def __init__(self, path: PathLike) -> None:
        self.name = str(path)
        self._piped: str | None = None

    def text(self) -> str:
        """The text with plain spaces and line ends, and no block comments. Lines keep their numbers."""
        text = read_text(self.name) if self._piped is None else self._piped
        if Path(self.name).is_fifo():  # It can be read only once.
            self._piped = text
        if "\0" in text:
            raise InputError("is not UTF-8 text. Save it as UTF-8.", Place(self.name))
        if "/*" in text:
            text = _BLOCK_COMMENT.sub(self._blank_comment, text)
        if any(space in text for space in _ODD_SPACES):
            text = re.sub(f"({_QUOTED})|[{_ODD_SPACES}]", lambda found: found[1] or " ", text)
        return text

    def _blank_comment(self, found: re.Match[str]) -> str:
        if found["unclosed"] is not None:
            line = found.string.count("\n", 0, found.start()) + 1
            raise InputError("this comment never ends. Close it with */.", Place(self.name, line))
        return "\n" * found[0].count("\n") if found[0].startswith("/*") else found[0]

    def lines(self, space: Workspace, condition: exp.Expr) -> list[int]:
        """The numbers of the first lines whose facts meet a condition. Only messages need them."""
        numbered = _parse(space, [self], "row_number() OVER () AS position")
        where = condition.sql("duckdb")
        found = space.fetch(f"SELECT position FROM ({numbered}) WHERE {where} ORDER BY position LIMIT 3")
        return [line for (line,) in found]

    def places(self, space: Workspace, predicate: str, arguments: Sequence[str]) -> list[Place]:
        """Where an atom is first stated true, and first stated false."""
        same = [column("predicate").eq(trees.string(predicate)), column("arguments").eq(list(arguments))]
        found = [self.lines(space, exp.and_(*same, column(TRUTH).eq(truth))) for truth in (1, 0)]
        return [Place(self.name, lines[0]) for lines in found if lines]


def read_files(
    files: Sequence[EvidenceFile], predicates: Mapping[str, Predicate], space: Workspace
) -> Reading:
    """The facts of the declared predicates. Each file is a world."""
    width = max((len(predicate.types) for predicate in predicates.values()), default=0)
    arguments = "".join(f", arguments[{position + 1}] AS argument_{position}" for position in range(width))
    facts, parsed = space.scratch_table(), _parse(space, files, f"file_index::INTEGER AS {WORLD}")
    columns = f"{WORLD}, predicate, truth, len(arguments)::INTEGER AS arity{arguments}"
    try:
        space.run(f"CREATE TABLE {facts.sql()} AS SELECT {columns} FROM ({parsed})")
    finally:
        for copy in space.folder.glob("*.db"):
            copy.unlink()
    summary = space.fetch(
        f"SELECT predicate, arity, min({WORLD}), count(*), count(*) > count(*) FILTER (truth = 1) "
        f"FROM {facts.sql()} GROUP BY ALL ORDER BY 3, 1 NULLS FIRST, 2"
    )
    filled = {world for (world,) in space.fetch(trees.select([WORLD], facts, distinct=True))}
    notes = [f"{file.name} holds no facts." for world, file in enumerate(files) if world not in filled]
    statements = {}
    for name, arity, first_file, size, has_truth in summary:
        _check(name, arity, files[first_file], predicates, space)
        if name in predicates:
            statements[name] = _rows(facts, predicates[name], has_truth, len(files) > 1)
        else:
            notes.append(
                f"{files[first_file].name}: {name} is not declared, so its facts ({size:,}) are left out."
            )
    return Reading(tuple(file.name for file in files), statements, notes=tuple(notes))


def _parse(space: Workspace, files: Sequence[EvidenceFile], origin: str) -> str:
    """The SELECT that parses the files, with the column `origin` to say where each fact is from."""
    # DuckDB reads clean copies, because it takes paths for patterns and misreads mixed line ends.
    copies = [space.folder / f"{index}.db" for index in range(len(files))]
    for file, copy in zip(files, copies, strict=True):
        copy.write_text(text := file.text(), encoding="utf-8", newline="\n")
        _check_line_lengths(text, file)
    return f"""
        WITH lines AS (
            SELECT line, {origin} FROM read_csv(
                [{", ".join(map(literal, copies))}], columns = {{'line': 'VARCHAR'}}, auto_detect = false,
                header = false, delim = '', quote = '', escape = '', new_line = '\\n',
                hive_partitioning = false, max_line_size = {8 * _LONGEST_LINE})
        ) {_PARSE}"""


def _check_line_lengths(text: str, file: EvidenceFile) -> None:
    for start in range(0, len(text) - _LONGEST_LINE, _LONGEST_LINE):
        if text.find("\n", start, start + _LONGEST_LINE) < 0:
            place = Place(file.name, text.count("\n", 0, start) + 1)
            raise LimitError("this line has over a million characters. Write one fact a line.", place)


def _check(
    name: str | None, arity: int, file: EvidenceFile, predicates: Mapping[str, Predicate], space: Workspace
) -> None:
    """Refuse lines that are no facts, have the wrong number of arguments, or misspell a predicate."""
    if name is None:
        (line, *_) = file.lines(space, trees.is_null(column("predicate")))
        shown = file.text().split("\n", line)[line - 1].strip()[:80]
        raise InputError(
            f"{shown!r} is not a fact. Write one a line, as P(A, B), !P(A, B) or ?P(A, B), with double "
            "quotes around a constant that holds a comma or a parenthesis, and // before a comment.",
            Place(file.name, line),
        )
    alike = [other for other, predicate in predicates.items() if len(predicate.types) == arity]
    if name in alike:
        return
    if name in predicates:
        types = predicates[name].types
        problem = f"this fact has {arity} argument(s), but {name}({', '.join(types)}) takes {len(types)}."
        problem += " Correct the fact or the declaration."
    elif meant := misspelling_of(name, alike):
        problem = f"{name} is not declared. Correct it, or declare it. {suggest(meant, predicates)}"
    else:
        return
    same = exp.and_(
        column("predicate").eq(trees.string(name)), exp.Length(this=column("arguments")).eq(arity)
    )
    raise InputError(problem, Place(file.name, file.lines(space, same)[0]))


def _rows(facts: exp.Table, predicate: Predicate, has_truth: bool, has_world: bool) -> Rows:
    names = trees.column_names(predicate.types)
    keys = [named(column(f"argument_{position}"), name) for position, name in enumerate(names)]
    values = [*keys, *map(column, (*trees.world_column(has_world), *trees.truth_column(has_truth)))]
    query = trees.select(values, facts, [trees.equal(column("predicate", "t"), trees.string(predicate.name))])
    return Rows(query, predicate.types, has_truth, has_world)
