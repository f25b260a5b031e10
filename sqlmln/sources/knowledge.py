"""Which atoms are unknown, and what evidence may not say."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqlmln.errors import InputError, Place, suggest
from sqlmln.logic.formula import Comparison, Shifted, terms, walk
from sqlmln.logic.model import Model, Predicate
from sqlmln.sources import trees
from sqlmln.sources.keys import NOT_A_TRUTH, is_integer
from sqlmln.sources.trees import column, equal, named, select
from sqlmln.sql.evidence import WORLD, Facts, Relation

Sizes = Mapping[str, Sequence[int]]
"""For each type, the size of its domain in each world."""


@dataclass(frozen=True, eq=False)
class Stated:
    """What the data says of one predicate, whatever the model."""

    true: Relation
    known: Relation
    """The atoms stated true or false. It is `true` itself if none is stated false."""
    unknown: Relation | None = None
    """The atoms that are only stated to be unknown, if there are any."""
    open: bool = False


def facts_of(predicate: Predicate, stated: Stated, sizes: Sizes, open_world: Collection[str]) -> Facts:
    """The predicate's facts, marked as wholly known wherever they are."""
    if predicate.exclusive:
        is_complete = stated.true.rows == sum(_settings(_block_types(predicate), sizes))
    elif stated.open or predicate.name in open_world:
        is_complete = stated.known.rows == sum(_settings(predicate.types, sizes))
    else:
        return Facts(stated.true, unknown=stated.unknown)
    return Facts(stated.true, stated=None if is_complete else stated.known)


def check_open_world(open_world: Collection[str], predicates: Mapping[str, Predicate]) -> None:
    for name in open_world:
        if name not in predicates:
            raise InputError(f"There is no predicate {name} to leave open. {suggest(name, predicates)}")


def check_ordered_types(model: Model, non_integer: Callable[[str], str | None]) -> None:
    """Refuse `<` and `i+1` on a type with a constant that is no integer, in the data or in the model."""
    places: dict[str, Place | None] = {}
    for rule in model.rules:
        for part in walk(rule.formula):
            is_ordering = isinstance(part, Comparison) and part.operator not in ("=", "!=")
            for term in terms(part):
                if is_ordering or isinstance(term, Shifted):
                    places.setdefault(term.type, rule.place)
    constants = model.constants() if places else {}
    for type_name, place in places.items():
        own = next((text for text in constants.get(type_name, ()) if not is_integer(text)), None)
        if (text := non_integer(type_name) if own is None else own) is not None:
            raise InputError(
                f"<, > and i+1 need a type whose constants are all integers, but {type_name} has {text!r}. "
                "Correct that constant, or state the order with a predicate.",
                place,
            )


def crowded_blocks(predicate: Predicate, true: Relation, has_worlds: bool) -> exp.Query:
    """The true atoms that share their block with another, block by block."""
    block = (*trees.world_column(has_worlds), *_block_columns(predicate, true))
    rivals = exp.Window(this=trees.count(), partition_by=[column(name) for name in block])
    columns = (*trees.world_column(has_worlds), *true.columns)
    counted = select([*columns, named(rivals, "true values")], true.source)
    crowded = select(columns, counted, [column("true values") > 1])
    return trees.ordered(crowded, dict.fromkeys((*block, *columns)))


def excluded_blocks(
    predicate: Predicate, stated: Stated, domains: Mapping[str, Relation], has_worlds: bool
) -> exp.Select:
    """An atom of each block whose values are all stated false."""
    world = trees.world_column(has_worlds)
    columns, block = (*world, *stated.true.columns), (*world, *_block_columns(predicate, stated.true))
    parts = [select(columns, relation.source) for relation in (stated.known, stated.true)]
    false = exp.Except(this=parts[0], expression=parts[1], distinct=True)
    size = exp.Window(this=trees.count(), partition_by=[column(name) for name in block])
    counted = select([*columns, named(size, "false values")], false)
    query = select([column(name, "t") for name in columns], counted)
    values: exp.Expr = trees.number(1)
    for position in predicate.exclusive:
        alias, domain = f"d{position}", domains[predicate.types[position]]
        sizes = select([*world, named(trees.count(), "domain size")], domain.source, group=world)
        trees.join(query, sizes, alias, [equal(column(WORLD, alias), column(WORLD, "t")) for _ in world])
        values = values * column("domain size", alias)
    return query.where(equal(column("false values"), values), copy=False)


def check_values_exist(predicate: Predicate, sizes: Sizes, worlds: Sequence[str]) -> None:
    """Refuse blocks whose values come from an empty domain."""
    blocks = _settings(_block_types(predicate), sizes)
    for type_name in (predicate.types[position] for position in predicate.exclusive):
        for world, size in enumerate(sizes[type_name]):
            if not size and blocks[world]:
                raise InputError(
                    f"The blocks of {predicate.name} have no possible value{in_world(worlds, world)}: "
                    f"there is no constant of type {type_name}. List them in the model, as in "
                    f"{type_name} = {{A, B}}."
                )


def faulty_truth(atom: str, truth: int, where: str, places: Sequence[Place] = ()) -> InputError:
    if truth == NOT_A_TRUTH:
        return InputError(
            f"The truth of {atom}{where} is not true, false or NULL. Make the view's truth column a "
            "condition, such as status = 'closed'."
        )
    return _clash(f"{atom} is stated both true and false{where}", "Remove one of the two.", places)


def two_values(atoms: Sequence[str], where: str, places: Sequence[Place] = ()) -> InputError:
    problem = f"{' and '.join(atoms)} are both true{where}, but a block has exactly one value"
    return _clash(problem, "Remove one, or take the ! off the declaration.", places)


def no_value(atom: str, where: str, places: Sequence[Place] = ()) -> InputError:
    problem = f"{atom} and all other values of its block are stated false{where}, so it has no possible value"
    return _clash(problem, "Leave one value unstated, or take the ! off the declaration.", places)


def atom_text(predicate: str, arguments: Sequence[str]) -> str:
    shown = [f'"{text}"' if not text or set(text) & set(" ,()") else text for text in arguments]
    return f"{predicate}({', '.join(shown)})"


def in_world(worlds: Sequence[str], world: int) -> str:
    return f" in the world {worlds[world]}" if len(worlds) > 1 else ""


def _clash(problem: str, remedy: str, places: Sequence[Place]) -> InputError:
    places = sorted(places, key=lambda place: place.line or 0)
    also = "".join(f" (see also {place})" for place in places[1:])
    return InputError(f"{problem}{also}. {remedy}", places[0] if places else None)


def _settings(types: Sequence[str], sizes: Sizes) -> list[int]:
    """How many ways there are, in each world, to choose a constant of each type."""
    worlds = len(next(iter(sizes.values())))
    return [math.prod(sizes[name][world] for name in types) for world in range(worlds)]


def _block_types(predicate: Predicate) -> list[str]:
    return [name for position, name in enumerate(predicate.types) if position not in predicate.exclusive]


def _block_columns(predicate: Predicate, relation: Relation) -> list[str]:
    return [name for position, name in enumerate(relation.columns) if position not in predicate.exclusive]
