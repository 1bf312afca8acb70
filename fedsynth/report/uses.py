"""What a table is and is not good for, in plain words."""

import math
from dataclasses import dataclass, field

from fedsynth.evaluation.evidence import Evidence
from fedsynth.evaluation.noisy import PooledEvidence
from fedsynth.evaluation.risk import Estimate

# Rules of thumb. The figure always stands beside the judgement.
SMALL_SHARE_ERROR = 0.03
SMALL_DISTANCE = 0.1
LINKS_KEPT = 0.5
USEFUL_AUROC = 0.6
PREDICTION_KEPT = 0.8


@dataclass
class Uses:
    good: list[str] = field(default_factory=lambda: ["Writing and testing analysis code, and teaching."])
    bad: list[str] = field(
        default_factory=lambda: ["Conclusions about one person or a rare group, or final estimates and p-values."]
    )
    unknown: list[str] = field(default_factory=list)

    def add(self, good: bool | None, text: str) -> None:
        {True: self.good, False: self.bad, None: self.unknown}[good].append(text)


def pooled_uses(pooled: PooledEvidence) -> Uses:
    """A use is judged only where the whole interval is on one side."""
    uses, scores = Uses(), pooled.scores
    if error := scores.get("column_error"):
        chance = scores["column_error_by_chance"].value
        good = _judged(error.high <= SMALL_SHARE_ERROR, error.low > SMALL_SHARE_ERROR + chance)
        uses.add(good, f"Describing single columns: a share is typically {_points(error.low, error.high)} off.")
    else:
        uses.add(None, f"Describing single columns: {pooled.gaps['column_error']}.")
    if error := scores.get("pair_error"):
        unlinked, chance = scores["pair_error_unlinked"], scores["pair_error_by_chance"].value
        # Errors add as squares. The links must be strong enough to show above chance.
        linked = math.sqrt(max(0, unlinked.value**2 - chance**2))
        allowed = math.hypot(chance, (1 - LINKS_KEPT) * linked)
        good = _judged(error.high <= allowed, error.low > allowed) if linked > 2 * chance else None
        uses.add(
            good,
            f"Exploring links between columns: a share is typically {_points(error.low, error.high)} off, "
            f"against {100 * unlinked.value:.1f} with no links kept.",
        )
    else:
        uses.add(None, f"Exploring links between columns: {pooled.gaps['pair_error']}.")
    if auroc := scores.get("tstr_auroc"):
        uses.add(
            _judged(auroc.low >= USEFUL_AUROC, auroc.high < USEFUL_AUROC),
            f'Drafting a model of "{pooled.subjects["tstr_auroc"]}": it scores {_span(auroc.low, auroc.high, 2)} '
            "on real people, where 0.5 is chance.",
        )
    return uses


def image_uses(accuracy: Estimate | None, classes: int) -> Uses:
    uses = Uses(bad=["Judging fine detail or texture, conclusions about one person, or a final model."])
    if accuracy:
        useful = (1 + 1 / classes) / 2
        uses.add(
            _judged(accuracy.low >= useful, accuracy.high < useful),
            f"Drafting a classifier: it is right on {_span(100 * accuracy.low, 100 * accuracy.high, 1)}% of real "
            f"images, of {classes} labels.",
        )
    else:
        uses.add(None, "Drafting a classifier: it could not be scored.")
    return uses


def exact_uses(evidence: Evidence) -> Uses:
    if evidence.verdict.word == "fail":
        return Uses(good=[], bad=["Anything that the real rows may not be used for."])
    uses, scores = Uses(), evidence.scores
    if "tvd1" in scores:
        uses.add(
            scores["tvd1"] <= SMALL_DISTANCE,
            f"Describing these people's columns: {scores['tvd1']:.1%} of the rows are in the wrong bin.",
        )
    if (kept := scores.get("links_kept")) is not None:
        uses.add(kept >= LINKS_KEPT, f"Exploring links between columns: it reproduces {kept:.0%} of their strength.")
    for name, title, chance in (("auroc", "AUROC", 0.5), ("r2", "R²", 0)):
        made, real = scores.get(f"tstr_{name}"), scores.get(f"trtr_{name}")
        if made is not None and real is not None:
            uses.add(
                made - chance >= PREDICTION_KEPT * (real - chance) if real - chance >= 0.05 else None,
                f"Drafting a model of the target: {title} {made:.2f}, against {real:.2f} from the real rows.",
            )
    return uses


def _judged(good: bool, bad: bool) -> bool | None:
    return good if good or bad else None


def _points(low: float, high: float) -> str:
    return f"{_span(100 * low, 100 * high, 1)} percentage points"


def _span(low: float, high: float, places: int) -> str:
    return " to ".join(dict.fromkeys(f"{end:.{places}f}" for end in (low, high)))
