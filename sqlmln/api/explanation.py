"""Why an atom is likely or not: each formula's share of its log-odds, and the facts behind it."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sqlmln import plots
from sqlmln.api.binding import Binding
from sqlmln.api.prediction import Prediction
from sqlmln.display import Cell, Display, Displayable
from sqlmln.errors import InputError, suggest
from sqlmln.ground.hiding import keep_worlds
from sqlmln.ground.reasons import Contrast, with_true_atoms
from sqlmln.logic.formula import Constant
from sqlmln.logic.parse import parse_atom
from sqlmln.logic.write import format_formula
from sqlmln.sources.knowledge import atom_text
from sqlmln.sql.planner import atom_variables
from sqlmln.statistics.arrays import Array
from sqlmln.statistics.counter import Counter

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ILLUSTRATED = 20
_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Share:
    formula: str
    weight: float
    groundings: int
    """How many more of its groundings are true with the atom true."""
    log_odds: float
    facts: Sequence[str]
    """The other facts of a few of those groundings."""


@dataclass(frozen=True, repr=False)
class Explanation(Displayable):
    atom: str
    shares: Sequence[Share]
    """The largest first."""
    rival: str | None
    """For an atom in a block, the likeliest other value, against which the odds are taken."""
    notes: Sequence[str] = ()

    @property
    def log_odds(self) -> float:
        return math.fsum(share.log_odds for share in self.shares)

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "log_odds": self.log_odds}

    def plot(self) -> "Figure":
        formulas, values = [one.formula for one in self.shares], [one.log_odds for one in self.shares]
        return plots.bars(formulas, values, [None] * len(values), "share of the log-odds")

    def display(self) -> Display:
        rows: list[list[Cell]] = []
        for share in self.shares:
            effect = f"{'raises' if share.log_odds > 0 else 'lowers'} the odds {_times(abs(share.log_odds))}"
            rows.append([share.log_odds, effect, abs(share.groundings), share.formula])
            rows += [[None, "", None, f"  because {facts}"] for facts in share.facts]
        verdict = f"{_times(abs(self.log_odds))} {'more' if self.log_odds >= 0 else 'less'} likely"
        summary = (
            f"In all, {self.atom} is {verdict} than {self.rival or 'not'} (log-odds {self.log_odds:.4f})."
        )
        return Display(["log-odds", "effect", "cases", "formula"], rows, [summary, *self.notes])


def explain(
    binding: Binding, counter: Counter, prediction: Prediction, text: str, world: str | None
) -> Explanation:
    atom, worlds = parse_atom(text, binding.model.predicates), counter.evidence.worlds
    predicate = binding.model.predicates[atom.predicate]
    constants = [term for term in atom.arguments if isinstance(term, Constant)]
    if world is not None and world not in worlds:
        raise InputError(f"There is no world {world}. {suggest(world, worlds)}")
    homes = set(range(len(worlds))) if world is None else {worlds.index(world)}
    keys = [counter.evidence.key(constant) for constant in constants]
    for constant, key, variable in zip(constants, keys, atom_variables(predicate), strict=True):
        domain = counter.contents(counter.catalogue.domain(variable).table)
        homes &= set(domain.world[domain.keys[0] == key].tolist())
        if not homes:
            raise InputError(
                f"The data has no {constant.type} {constant.text} for {text}. Check its spelling."
            )
    if len(homes) > 1:
        raise InputError(
            f"{text} is in {len(homes):,} worlds. Give one world's data, or name it with world=."
        )
    (home,) = homes

    state = _likeliest_state(prediction)
    true = [atoms.take(state[span] & (atoms.world == home)) for atoms, span in prediction.atoms.spans()]
    own = with_true_atoms(keep_worlds(counter, [home]), true)
    rival = _rival(own, prediction, home, predicate.name, keys) if predicate.exclusive else None
    contrast = Contrast(own, predicate, keys, rival)
    changes = contrast.changes(binding.model.rules, binding.constants)
    soft = [rule for rule in binding.rules if not rule.hard]
    moved = [
        (rule, rule.weight, change)
        for rule, change in zip(soft, changes, strict=True)
        if change and rule.weight
    ]
    shares: list[Share] = []
    for rule, weight, change in sorted(moved, key=lambda one: -abs(one[1] * one[2])):
        examples = contrast.examples(rule.formula, _MOST_EXAMPLES) if len(shares) < _MOST_ILLUSTRATED else []
        facts = [
            " and ".join(
                ("" if truth else "not ") + _text(binding, name, codes) for name, codes, truth in example
            )
            for example in examples
        ]
        shares.append(Share(format_formula(rule.formula), weight, change, weight * change, facts))
    notes = [
        f"The hard formula {format_formula(rule.formula)} {'requires it' if change > 0 else 'rules it out'}."
        for rule, change in contrast.hard_changes(binding.model.rules)
    ]
    if "closed form" not in prediction.methods:
        notes.append("The other unknown atoms are held at their likeliest values.")
    return Explanation(
        _text(binding, predicate.name, keys), shares, rival and _text(binding, predicate.name, rival), notes
    )


def _likeliest_state(prediction: Prediction) -> Array:
    values, blocks = prediction.values.astype(float), prediction.atoms.block_of()
    state = (values > 0.5) & (blocks < 0)
    order = np.argsort(-values, kind="stable")
    numbers, firsts = np.unique(blocks[order], return_index=True)
    state[order[firsts[numbers >= 0]]] = True
    return np.asarray(state)


def _rival(counter: Counter, prediction: Prediction, world: int, name: str, keys: Sequence[Any]) -> Any:
    """The likeliest other atom of an atom's block, or else any."""
    predicate = counter.evidence.predicates[name]
    for atoms, span in prediction.atoms.spans():
        if atoms.predicate == predicate:
            same = np.array([column == key for column, key in zip(atoms.keys, keys, strict=True)])
            in_block = np.delete(same, predicate.exclusive, axis=0).all(axis=0) & (atoms.world == world)
            if len(others := np.flatnonzero(in_block & ~same.all(axis=0))):
                best = others[np.argmax(prediction.values[span][others])]
                return [column.item(best) for column in atoms.keys]
    for place in predicate.exclusive:
        domain = counter.contents(counter.catalogue.domain(atom_variables(predicate)[place]).table)
        for key in sorted(set(domain.keys[0].tolist()) - {keys[place]}):
            return [*keys[:place], key, *keys[place + 1 :]]
    return list(keys)


def _text(binding: Binding, name: str, keys: Sequence[Any]) -> str:
    types = binding.model.predicates[name].types
    return atom_text(
        name, [binding.store.decode(one, [key])[0] for one, key in zip(types, keys, strict=True)]
    )


def _times(log_odds: float) -> str:
    if log_odds > math.log(1e6):
        return "over a million times"
    return f"{math.exp(log_odds):,.{2 if log_odds < 3 else 0}f} times"
