"""Pseudo-likelihood with unknown atoms filled in: draw them given all that is known, and fit again."""

from contextlib import ExitStack, closing
from dataclasses import replace

from sqlmln.ground.atom_table import AtomTable
from sqlmln.ground.network import ground
from sqlmln.infer.graph import Booleans
from sqlmln.infer.network import Network
from sqlmln.learn.likelihood import learn_by_likelihood
from sqlmln.learn.pseudo_likelihood import PseudoLikelihood
from sqlmln.learn.training import Learned, Training, learn_by_pseudo_likelihood
from sqlmln.logic.formula import atoms
from sqlmln.optimise import Floats, Optimum
from sqlmln.optimise.em import stochastic_em
from sqlmln.progress import progress
from sqlmln.sources.engine import DuckDBEngine
from sqlmln.sources.given import with_rows
from sqlmln.sql.evidence import Facts
from sqlmln.sql.planner import Planner
from sqlmln.statistics.counter import Counter
from sqlmln.statistics.flip_table import FlipTable


def learn_by_em(training: Training) -> Learned:
    facts = training.counter.evidence.facts
    for name in dict.fromkeys(atom.predicate for rule in training.rules for atom in atoms(rule.formula)):
        if (stated := facts[name].stated) is not None and stated.rows == 0:
            # Its draws would be fitted by the very weights that made them, which would drift at random.
            learned = learn_by_likelihood(replace(training, balanced=False, sample=None), "auto")
            note = f"{name} is never observed, which pseudo-likelihood can't fit, so the likelihood was used."
            return replace(learned, notes=[note, *learned.notes])
    first = learn_by_pseudo_likelihood(replace(training, iterations=None))
    with progress("Grounding"):
        grounding = ground(training.counter, training.rules, training.constants)
    if not len(grounding.atoms):
        return first
    network, matters = Network(grounding.graph), first.matters.copy()

    def refit(weights: Floats, draws: int) -> Optimum:
        parts = [
            _completed(training, grounding.atoms, one) for one in network.sample(weights, draws, training.rng)
        ]
        table = FlipTable.concatenate([part.table for part in parts], len(weights))
        pooled = replace(parts[0], table=replace(table, multiplicity=table.multiplicity / draws))
        matters[:] |= pooled.matters
        return pooled.maximise(training.prior, None, training.deadline, errors=False)

    with progress("EM"):
        optimum = stochastic_em(refit, first.optimum.weights, training.iterations)
    note = f"Unknown atoms drawn anew in each round: {len(grounding.atoms):,}. The objective includes them."
    return Learned(optimum, matters, first.atoms, [note])


def _completed(training: Training, unknown: AtomTable, state: Booleans) -> PseudoLikelihood:
    """The pseudo-likelihood of the data with its unknown atoms set to a state."""
    evidence, engine = training.counter.evidence, training.counter.engine
    assert isinstance(engine, DuckDBEngine)
    with ExitStack() as stack:
        facts = dict(evidence.facts)
        for own in unknown.take(state).lists:
            name, world = own.predicate.name, own.world if evidence.has_worlds else None
            facts[name] = Facts(stack.enter_context(with_rows(engine, facts[name].true, world, own.keys)))
        engine = stack.enter_context(closing(DuckDBEngine(engine.connection)))
        return replace(
            training, counter=Counter(Planner(replace(evidence, facts=facts)), engine)
        ).pseudo_likelihood()
