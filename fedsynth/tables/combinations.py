"""Allowed pairs and skip patterns, kept by mending the few drawn rows that break them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from fedsynth.arrays import Flags, Floats, Integers
from fedsynth.errors import Refusal
from fedsynth.study.columns import CategoryColumn
from fedsynth.study.rules import AllowedPairs, MissingUnless, Rule
from fedsynth.study.study import Terms
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.cells import Texts, is_placeholder
from fedsynth.tables.coding import Coding

# For each column, which of its states are still possible.
Options = dict[str, Flags]
# Whether pairs can all be kept is as hard to tell as whether a graph can be coloured.
MOST_DEAD_ENDS = 300
MOST_PAIRS = 200_000_000


class _Answer(CategoryCoding):
    """Stands in for a column of which only matters whether it is filled."""

    def encode(self, texts: Texts) -> Integers:
        return is_placeholder(texts).astype(int)


def declared_codings(terms: Terms) -> dict[str, Coding]:
    """Enough of an encoding to judge pairs and skip patterns before anything is discovered."""
    names = [name for rule in terms.rules if isinstance(rule, AllowedPairs) for name in rule.columns]
    names += [n for rule in terms.rules if isinstance(rule, MissingUnless) for n in (rule.column, *rule.missing_unless)]
    return {
        name: CategoryCoding(name=name, required=column.required, labels=column.values, other=column.other)
        if isinstance(column := terms.columns[name], CategoryColumn) and column.values
        else _Answer(name=name, labels=("filled",))
        for name in names
    }


class Combinations:
    def __init__(self, rules: Sequence[Rule], codings: Mapping[str, Coding]) -> None:
        self._codings = codings
        paired = (rule.columns for rule in rules if isinstance(rule, AllowedPairs))
        if sum(codings[one].size * codings[other].size for one, other in paired) > MOST_PAIRS:
            raise Refusal(f"The rules on pairs cover over {MOST_PAIRS:,} combinations of labels. Remove some.")
        self._skips = [rule for rule in rules if isinstance(rule, MissingUnless)]
        self._links: dict[str, dict[str, Flags]] = {}
        for rule in rules:
            if isinstance(rule, AllowedPairs):
                allowed = self._allowed(rule)
                for (one, other), matrix in ((rule.columns, allowed), (rule.columns[::-1], allowed.T)):
                    partners = self._links.setdefault(one, {})
                    partners[other] = matrix & partners.get(other, True)

    def broken(self, rule: AllowedPairs | MissingUnless, states: Mapping[str, Integers]) -> tuple[Flags, Flags]:
        """The rows that break a rule, and those that it concerns."""
        if isinstance(rule, MissingUnless):
            filled = self._filled(rule.column, states)
            return filled & ~self._asked(rule, states), filled
        one, other = rule.columns
        return ~self._allowed(rule)[states[one], states[other]], self._filled(one, states) & self._filled(other, states)

    def options(self, evidence: Mapping[str, Floats]) -> Options | None:
        """What the rules leave to each column, given the evidence. None if no row can keep them all."""
        options = {name: ~np.isin(np.arange(c.size), c.barred_states) for name, c in self._codings.items()}
        options |= {name: options[name] & (chances > 0) for name, chances in evidence.items()}
        for _ in self._skips:
            for rule in self._skips:
                if not options[rule.column][-1]:
                    options |= {name: options[name] & self._listed(rule, name) for name in rule.missing_unless}
        return self._narrowed(options) if self._one_row(options) is not None else None

    def mend(self, states: dict[str, Integers], options: Options, rng: np.random.Generator) -> None:
        for rule in self._skips:
            self._move_answers(rule, states, rng)
        self._mend_pairs(states, options, rng)
        # Blanking one column may switch off another's question.
        for _ in self._skips:
            for rule in self._skips:
                states[rule.column][~self._asked(rule, states)] = self._codings[rule.column].missing

    def _move_answers(self, rule: MissingUnless, states: dict[str, Integers], rng: np.random.Generator) -> None:
        """Answers of rows that were not asked go to rows that were and have none, so the column keeps its shape."""
        answers = states[rule.column]
        asked = np.all([self._asked(other, states) for other in self._skips if other.column == rule.column], axis=0)
        filled = self._filled(rule.column, states)
        givers, takers = np.flatnonzero(filled & ~asked), rng.permutation(np.flatnonzero(asked & ~filled))
        moved = min(len(givers), len(takers))
        answers[takers[:moved]] = answers[givers[:moved]]
        answers[givers] = self._codings[rule.column].missing

    def _mend_pairs(self, states: dict[str, Integers], options: Options, rng: np.random.Generator) -> None:
        """Settle one column after another. A state stays if it fits those settled, and is else drawn again."""
        settled: list[str] = []
        stuck: list[Integers] = []
        for name in self._outwards():
            links = {other: matrix for other, matrix in self._links[name].items() if other in settled}
            column = states[name]
            fits = np.all([options[name][column], *(links[other][column, states[other]] for other in links)], axis=0)
            weights = np.bincount(column, minlength=len(options[name])) + 1e-3
            weights[-1] = 1e-12  # Missing fits everything, so it is the last resort.
            for rows in _alike(np.flatnonzero(~fits), [states[other] for other in links]):
                left = np.all([options[name], *(links[other][:, states[other][rows[0]]] for other in links)], axis=0)
                if left.any():
                    column[rows] = rng.choice(len(left), len(rows), p=weights * left / (weights * left).sum())
                else:
                    stuck.append(rows)
            settled.append(name)
        # Only rules that form a circle over required columns can leave a row no way on.
        for name, state in (self._one_row(options) or {}).items() if stuck else ():
            states[name][np.concatenate(stuck)] = state

    def _outwards(self) -> list[str]:
        """The paired columns, each next to an earlier one if it can be."""
        order: list[str] = []
        while waiting := [name for name in self._links if name not in order]:
            order.append(next((name for name in waiting if self._links[name].keys() & order), waiting[0]))
        return order

    def _narrowed(self, options: Options) -> Options:
        """Without the states that have no partner left."""
        options, changed = dict(options), True
        while changed:
            changed = False
            for name, partners in self._links.items():
                for other, matrix in partners.items():
                    left = options[name] & matrix[:, options[other]].any(1)
                    changed, options[name] = changed or bool((left != options[name]).any()), left
        return options

    def _one_row(self, options: Options, dead_ends: Iterator[int] | None = None) -> dict[str, int] | None:
        options, dead_ends = self._narrowed(options), dead_ends or count()
        if not all(left.any() for left in options.values()):
            if next(dead_ends) > MOST_DEAD_ENDS:
                raise Refusal("No row that keeps all the rules on pairs was found. Allow more pairs, or remove a rule.")
            return None
        name = next((name for name in self._links if options[name].sum() > 1), None)
        if name is None:
            return {name: int(options[name].argmax()) for name in self._links}
        states = np.arange(len(options[name]))
        tries = (self._one_row(options | {name: states == state}, dead_ends) for state in states[options[name]])
        return next((row for row in tries if row is not None), None)

    def _allowed(self, rule: AllowedPairs) -> Flags:
        allowed = np.zeros([self._codings[name].size for name in rule.columns], bool)
        allowed[-1, :] = allowed[:, -1] = True
        allowed[tuple(map(self._states_of, rule.columns, zip(*rule.allowed, strict=True)))] = True
        return allowed

    def _listed(self, rule: MissingUnless, name: str) -> Flags:
        return np.isin(np.arange(self._codings[name].size), self._states_of(name, rule.missing_unless[name]))

    def _asked(self, rule: MissingUnless, states: Mapping[str, Integers]) -> Flags:
        return np.asarray(np.all([self._listed(rule, name)[states[name]] for name in rule.missing_unless], axis=0))

    def _filled(self, name: str, states: Mapping[str, Integers]) -> Flags:
        return np.asarray(states[name] != self._codings[name].missing)

    def _states_of(self, name: str, labels: Sequence[str]) -> list[int]:
        coding = self._codings[name]
        assert isinstance(coding, CategoryCoding), "a study's rules are checked against its columns"
        places = {label: state for state, label in enumerate(coding.labels)}
        return [places[label] for label in labels]


def _alike(rows: Integers, columns: list[Integers]) -> Iterator[Integers]:
    """`rows`, in groups that agree in all of `columns`."""
    keys = np.column_stack([np.zeros(len(rows), int), *(column[rows] for column in columns)])
    _, groups, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    yield from np.split(rows[np.argsort(groups, kind="stable")], np.cumsum(sizes))[:-1]
