"""What a site tells its holder about a run."""

from dataclasses import dataclass

from fedsynth.privacy.accounting import Guarantee
from fedsynth.privacy.ledger import Part
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Terms


@dataclass(frozen=True)
class Departure:
    """One answer that left a site. `share` is of the run's budget, and None if the answer is outside it."""

    time: str
    part: Part
    what: str
    share: float | None
    content: str


@dataclass(frozen=True)
class PartInRun:
    """A site's own account of a run."""

    terms: Terms
    sharing: Sharing
    assumptions: list[str]
    cumulative: Guarantee
    departures: list[Departure]
