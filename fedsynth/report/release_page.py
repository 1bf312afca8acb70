"""report.html. It draws on the statement, noisy measurements and the synthetic table, and on nothing else."""

from fedsynth.evaluation.noisy import PooledEvidence, membership_bound
from fedsynth.report.charts import Point, Scatter, exactly
from fedsynth.report.pages import rendered
from fedsynth.report.statement import Statement
from fedsynth.report.uses import pooled_uses

ERROR_AXIS = "Error in pairs of columns (lower is more useful)"
BOUND_AXIS = "Most that a membership attack can gain"


def release_page(statement: Statement, pooled: PooledEvidence, rows: int) -> str:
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
        uses=pooled_uses(pooled),
        risk_map=Scatter.of(ERROR_AXIS, BOUND_AXIS, points) if points else None,
    )
