"""What a study may demand of every synthetic row."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag

from fedsynth.errors import quoted
from fedsynth.study.columns import (
    CategoryColumn,
    Column,
    DateColumn,
    DecimalColumn,
    IntegerColumn,
    Modelled,
    QuantityColumn,
    Real,
)
from fedsynth.study.record import Record


class AtLeast(Record):
    """Holds where either cell is missing."""

    column: str
    at_least: str
    max_gap: Annotated[Real, Field(ge=0)] | None = None

    def __str__(self) -> str:
        return f'"{self.column}" is at least "{self.at_least}"'


class AllowedPairs(Record):
    """Holds where either cell is missing."""

    columns: tuple[str, str]
    allowed: Annotated[tuple[tuple[str, str], ...], Field(min_length=1)]

    def __str__(self) -> str:
        return f'"{self.columns[0]}" and "{self.columns[1]}" are an allowed pair'


class MissingUnless(Record):
    """`column` has a value only where each of the other columns has one of the listed labels."""

    column: str
    missing_unless: Annotated[dict[str, Annotated[tuple[str, ...], Field(min_length=1)]], Field(min_length=1)]

    def __str__(self) -> str:
        return f'"{self.column}" is missing unless {quoted(self.missing_unless)} allows it'


def _kind(rule: Any) -> str | None:
    keys = dict(rule) if isinstance(rule, dict | Record) else {}
    return next((key for key in ("at_least", "allowed", "missing_unless") if key in keys), None)


Rule = Annotated[
    Annotated[AtLeast, Tag("at_least")]
    | Annotated[AllowedPairs, Tag("allowed")]
    | Annotated[MissingUnless, Tag("missing_unless")],
    Discriminator(
        _kind,
        custom_error_type="unknown_rule",
        custom_error_message="a rule has one of the keys `at_least`, `allowed` and `missing_unless`",
    ),
]


def starts_of(rules: Sequence[Rule]) -> dict[str, tuple[str, ...]]:
    """For each column that is at least some others, those others. A column comes after its starts."""
    starts: dict[str, tuple[str, ...]] = {}
    for rule in rules:
        if isinstance(rule, AtLeast):
            starts[rule.column] = (*starts.get(rule.column, ()), rule.at_least)
    return {name: starts[name] for name in TopologicalSorter(starts).static_order() if name in starts}


def gap_name(name: str) -> str:
    return f"{name} (gap)"


def with_gaps(columns: Mapping[str, Column], rules: Sequence[Rule]) -> dict[str, Column]:
    ends = starts_of(rules)
    return dict(
        (gap_name(name), _gap(name, column, rules)) if name in ends else (name, column)
        for name, column in columns.items()
    )


def _gap(name: str, end: Column, rules: Sequence[Rule]) -> Column:
    limits = [rule.max_gap for rule in rules if isinstance(rule, AtLeast) and rule.column == name]
    longest = min((limit for limit in limits if limit is not None), default=None)
    if isinstance(end, DecimalColumn):
        return DecimalColumn(min=0, max=longest, decimals=end.decimals)
    return IntegerColumn(min=0, max=None if longest is None else int(longest))


def check_rules(rules: Sequence[Rule], columns: Mapping[str, Column]) -> None:
    for rule in rules:
        match rule:
            case AtLeast():
                _check_order(rule, columns)
            case AllowedPairs():
                if len(set(rule.columns)) == 1:
                    raise ValueError(f"the rule that {rule} needs two columns")
                for name, labels in zip(rule.columns, zip(*rule.allowed, strict=True), strict=True):
                    _check_labels(rule, name, labels, columns)
            case MissingUnless():
                column = columns.get(rule.column)
                if not isinstance(column, Modelled) or column.required:
                    raise ValueError(f'the rule that {rule} needs "{rule.column}" under `columns`, and not `required`')
                for name, labels in rule.missing_unless.items():
                    _check_labels(rule, name, labels, columns)
    try:
        starts = starts_of(rules)
    except CycleError as error:
        raise ValueError(f"the `at_least` rules on {quoted(error.args[1][1:])} go in a circle: remove one") from None
    _check_bounds(starts, columns)


def _check_order(rule: AtLeast, columns: Mapping[str, Column]) -> None:
    pair = [columns.get(rule.column), columns.get(rule.at_least)]
    if not any(
        all(isinstance(column, kind) for column in pair) for kind in (DateColumn, IntegerColumn | DecimalColumn)
    ):
        raise ValueError(f"the rule that {rule} needs both declared under `columns`, as dates or as numbers")
    if isinstance(pair[0], DecimalColumn) and pair[0].decimals is None:
        raise ValueError(f'the rule that {rule} needs the `decimals` of "{rule.column}"')


def _check_labels(rule: Rule, name: str, labels: Sequence[str], columns: Mapping[str, Column]) -> None:
    column = columns.get(name)
    if not (isinstance(column, CategoryColumn) and column.values):
        raise ValueError(f'the rule that {rule} needs "{name}" declared as a category with `values`')
    if unknown := sorted(set(labels) - set(column.values)):
        raise ValueError(f'the rule that {rule} names {quoted(unknown)}, which the `values` of "{name}" lack')


def _check_bounds(starts: Mapping[str, tuple[str, ...]], columns: Mapping[str, Column]) -> None:
    quantities = {name: column for name, column in columns.items() if isinstance(column, QuantityColumn)}
    lowest: dict[str, Any] = {name: column.min for name, column in quantities.items()}
    for name, earlier in starts.items():
        lowest[name] = max((lowest[n] for n in (name, *earlier) if lowest[n] is not None), default=None)
        if None not in (lowest[name], quantities[name].max) and lowest[name] > quantities[name].max:
            raise ValueError(f'"{name}" cannot be at least {quoted(earlier)} and within its `max`: raise that')
