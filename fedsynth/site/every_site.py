"""One act at each of several sites, so that the problems of all are reported together."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from fedsynth.errors import CheckFailed

S = TypeVar("S")
T = TypeVar("T")


def attempted(sites: Mapping[str, S], act: Callable[[S], T]) -> tuple[dict[str, T], list[str]]:
    results, problems = {}, []
    for name, site in sites.items():
        try:
            results[name] = act(site)
        except CheckFailed as failure:
            problems += failure.problems
    return results, problems


def at_every_site(sites: Mapping[str, S], act: Callable[[S], T]) -> dict[str, T]:
    results, problems = attempted(sites, act)
    if problems:
        raise CheckFailed(problems)
    return results
