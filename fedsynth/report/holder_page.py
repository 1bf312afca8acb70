"""The page of one data holder: exact evidence, which stays with it."""

from fedsynth.evaluation.evidence import Evidence
from fedsynth.evaluation.verdict import alarms, false_alarms
from fedsynth.report.charts import Point, Scatter, exactly
from fedsynth.report.pages import rendered
from fedsynth.report.part_in_run import PartInRun
from fedsynth.report.uses import exact_uses


def holder_page(title: str, evidence: Evidence, run: PartInRun | None = None) -> str:
    """Without `run`, the table came from some other tool, and nothing is known of its guarantee."""
    attack, risk_map = evidence.attacks.get("membership") or evidence.attacks.get("near_copies"), None
    if attack and "utility" in evidence.scores:
        points = [
            Point("This table", "", exactly(evidence.scores["utility"]), attack.risk),
            Point("The real rows", "", exactly(1), exactly(1)),
        ]
        risk_map = Scatter.of("Overall utility (higher is more useful)", "Measured risk of membership", points)
    return rendered(
        "holder.html",
        title=title,
        evidence=evidence,
        run=run,
        alarms=alarms(evidence.attacks, evidence.sites),
        false_alarms=false_alarms(evidence.sites),
        uses=exact_uses(evidence),
        risk_map=risk_map,
    )
