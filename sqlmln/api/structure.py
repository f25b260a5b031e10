"""Learning the formulas themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from sqlmln.api.binding import Binding, Names, find_predicates
from sqlmln.api.database import Database, Formulas
from sqlmln.api.drafted import as_query
from sqlmln.api.fit import Fit
from sqlmln.api.mln import MLN, ModelLike, as_mln
from sqlmln.api.structure_fit import Leak, LearnedFormula, Skipped, StructureFit
from sqlmln.api.weights import learn_weights
from sqlmln.errors import InputError
from sqlmln.garbage import rare_collections
from sqlmln.learn.structure.conjunction import EACH
from sqlmln.learn.structure.findings import Finding, findings, supports
from sqlmln.learn.structure.search import Search
from sqlmln.learn.structure.settings import Settings
from sqlmln.logic.formula import atoms
from sqlmln.logic.parse import parse_rule
from sqlmln.logic.templates import expand_templates
from sqlmln.logic.transform import add_unit_rules
from sqlmln.logic.write import format_formula
from sqlmln.optimise.threads import threads_for
from sqlmln.progress import Deadline, progress
from sqlmln.statistics.scored import scored_variables

_LEAK_SHARE = 0.8


@rare_collections()
def learn_structure(
    database: Database,
    *,
    query: Names = None,
    model: ModelLike | None = None,
    search: str = Settings.search,
    max_literals: int = Settings.max_literals,
    max_variables: int = Settings.max_variables,
    beam_width: int = Settings.beam_width,
    penalty: float | None = None,
    prior_sd: float = Settings.prior_sd,
    exclude: Names = None,
    keep: Formulas = None,
    for_view: str | None = None,
    sample: float | None = None,
    seed: int = 0,
    time_limit: float | None = None,
) -> StructureFit:
    """Weighted clauses that predict the `query` predicates, or all.

    The search starts from `model`, or else the database's own, whose clauses it may revise. No new clause
    uses a predicate in `exclude`, and the formulas in `keep` are in the result as they are. Each new literal
    must gain `penalty`; by default that is the log of how many predicates there are to choose. Candidates
    are screened on a `sample` of the atoms, whose size is chosen unless it is given, and the best are then
    counted exactly. At the `time_limit`, or on Ctrl-C, the search ends with the best model so far.
    """
    settings = Settings(search, max_literals, max_variables, beam_width, penalty, prior_sd, sample, seed)
    deadline, resolved = Deadline(time_limit), database.resolve(model)
    asked = [one.name for one in find_predicates(query, resolved.predicates)]
    excluded = [one.name for one in find_predicates(exclude, resolved.predicates)]
    if both := [name for name in asked if name in excluded]:
        raise InputError(f"{both[0]} is both the query and excluded. Leave it out of one of them.")
    resolved, revealing = as_query(database, resolved, asked)
    usable = [name for name in resolved.predicates if name not in (*excluded, *revealing)]
    if not usable:
        raise InputError("No predicate is left to learn from. Declare one, or exclude fewer.")
    scored = asked or usable
    kept = [
        parse_rule(text, resolved.predicates) for text in ([keep] if isinstance(keep, str) else keep or ())
    ]
    formulas = {rule.formula for rule in kept}
    fixed = [rule for rule in resolved.rules if rule.formula in formulas]
    added = [rule for rule in kept if all(rule.formula != one.formula for one in fixed)]
    start = add_unit_rules(replace(resolved, rules=(*resolved.rules, *added)), scored, per_value=True)

    binding = database.bind(start)
    binding.check_hard_rules()
    counter, scope = binding.counter, binding.scope(for_view)
    strata = [scored_variables(counter.planner, start.predicates[name], scope) for name in scored]
    with progress("Searching") as news, threads_for(len(start.rules)):
        run = Search(
            counter, strata, binding.constants, binding.store, usable, settings, deadline, bool(asked)
        )
        theory = run.run(start.rules, [*fixed, *added], news)
        found = findings(run, theory, start.rules, bool(asked))
    learned = MLN(
        replace(start, rules=tuple(one.rule for one in found)), () if model is None else as_mln(model).inputs
    )
    fit = learn_weights(
        learned, database, query=scored, for_view=for_view, prior_sd=prior_sd, unit_clauses=False
    )
    return _result(fit, found, run, binding, revealing)


def _result(
    fit: Fit, found: Sequence[Finding], run: Search, binding: Binding, revealing: Sequence[str]
) -> StructureFit:
    fitted, formulas = iter(fit.formulas), []
    for one, (support, confidence) in zip(
        found, supports(binding.counter, [one.rule for one in found]), strict=True
    ):
        revises = format_formula(one.origin.formula) if one.origin and one.origin != one.rule else None
        for _ in expand_templates(one.rule, binding.constants):
            formulas.append(
                LearnedFormula(
                    **asdict(next(fitted)),
                    gain=one.gain,
                    support=support,
                    confidence=confidence,
                    revises=revises,
                )
            )
    leaks = [_leak(one, run, binding) for one in found if one.explains >= _LEAK_SHARE]
    skipped = list(_skipped(run))
    notes = [*map(str, leaks), *fit.notes[fit.converged :]]
    if run.stopped:
        notes.append(f"The search ended early, because {run.stopped}. This is the best model so far.")
    elif all(one.origin == one.rule for one in found):
        notes.append("The search found no clause worth adding, so it kept the starting model.")
    if revealing:
        notes.append(f"Left out, because they are read from the query's own columns: {', '.join(revealing)}.")
    if skipped:
        notes.append(f"Set aside: {len(skipped):,}, such as {skipped[0].formula}, since {skipped[0].reason}.")
    if run.is_sampled:
        notes.append("Candidates were screened on a sample. Those that were kept are counted exactly.")
    converged = fit.converged and not run.stopped
    return StructureFit(
        fit.model, formulas, fit.objective, converged, fit.iterations, fit.atoms, notes,
        run.candidates, run.penalty, leaks, skipped, run.steps,
    )  # fmt: skip


def _leak(finding: Finding, run: Search, binding: Binding) -> Leak:
    formula = finding.rule.formula
    names = list(dict.fromkeys(atom.predicate for atom in atoms(formula) if atom.predicate not in run.scored))
    columns = dict.fromkeys(column for name in names for column in binding.store.columns(name))
    return Leak(format_formula(formula), min(1.0, finding.explains), names, list(columns))


def _skipped(run: Search) -> Iterator[Skipped]:
    for conjunction, reason in run.selection.rejected.items():
        yield Skipped(run.spell(conjunction, -1), reason)
    for pattern, reason in run.screen.skipped.items():
        yield Skipped(run.spell(tuple(literal.substitute({EACH: 99}) for literal in pattern)), reason)
