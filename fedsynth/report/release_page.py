"""report.html. It draws on the statement, noisy measurements and the synthetic table, and on nothing else."""

from collections.abc import Mapping

from fedsynth.evaluation.noisy import PooledEvidence, membership_bound
from fedsynth.report.charts import Point, Scatter, exactly
from fedsynth.report.pages import rendered
from fedsynth.report.statement import Statement
from fedsynth.report.uses import image_uses, pooled_uses

ERROR_AXIS = "Error in pairs of columns (lower is more useful)"
BOUND_AXIS = "Most that a membership attack can gain"


def release_page(statement: Statement, pooled: PooledEvidence, rows: int, grid: Mapping[str, str] | None = None) -> str:
    places = (
        ("This release", "pair_error", membership_bound(statement.epsilon, statement.delta)),
        ("The real rows", "pair_error_by_chance", 1),
    )
    points = [Point(name, "", pooled.scores[x], exactly(y)) for name, x, y in places if x in pooled.scores]
    return rendered(
        "release.html",
        statement=statement,
        pooled=pooled,
        rows=rows,
        grid=grid,
        uses=image_uses(pooled.scores.get("accuracy"), len(grid)) if grid else pooled_uses(pooled),
        risk_map=Scatter.of(ERROR_AXIS, BOUND_AXIS, points) if points else None,
    )
