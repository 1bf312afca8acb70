"""How a pair round's budget is shared among the pairs of columns."""

from collections.abc import Sequence

import numpy as np

from fedsynth.arrays import Floats
from fedsynth.methods.moments.margins import Margins
from fedsynth.methods.moments.plan import Plan
from fedsynth.methods.moments.targets import PairRounds
from fedsynth.queries.products import PairProducts

TARGET_EFFORT = 1.5
# A pair that is due less than this, relative to an even round, is not sent at all.
LEAST_EFFORT = 0.1
# The error that a pair's table keeps however well it is measured.
ERROR_FLOOR = 0.005


def even_weights(features: Sequence[Floats], margins: Margins, plan: Plan, target: str | None) -> Floats:
    """Effort is the square of a weight: the precision that a pair gets."""
    columns = zip(margins.columns, features, strict=True)
    variance = sum(column.state_shares @ (table**2).sum(1) for column, table in columns)
    efforts = [TARGET_EFFORT if name == target else 1.0 for name in margins.encoding.names]
    efforts.append(plan.constant_weight * variance / 15)
    return np.asarray(np.triu(np.sqrt(np.outer(efforts, efforts)), 1))


def reweighted_by_error(pairs: PairRounds, link_variances: Floats, *, more: float) -> PairProducts:
    """The first round's query, reweighted to leave the least absolute error if given `more` times its budget.

    Each pair's effort is scaled by what more of it would gain per unit of budget, until those gains are level.
    """
    first = pairs.query
    owners = first.owners[:-1]
    membership = np.eye(len(first.features))[owners]

    def by_pair(values: Floats) -> Floats:
        return np.asarray(membership.T @ values @ membership)

    measured = pairs.precisions[:-1, :-1]
    # How far a unit of each product moves the cells of its pair's table.
    reach = pairs.shares @ np.abs(pairs.whitened[:, :-1])
    importance = np.outer(reach, reach) ** 2
    costs = by_pair(measured)
    efforts = (costs > 0) * 1.0
    for _ in range(30):
        variances = 1 / (1 / link_variances + measured * (1 + more * efforts[np.ix_(owners, owners)]))
        errors = np.sqrt(by_pair(importance * variances) + ERROR_FLOOR**2)
        efforts *= (by_pair(importance * variances**2 * measured) / errors / np.maximum(costs, 1e-30)) ** 0.7
        efforts *= costs.sum() / (efforts * costs).sum()

    weights = first.weights.copy()
    weights[:-1, :-1] *= np.sqrt(np.where(efforts < LEAST_EFFORT, 0, np.minimum(efforts, 1e4)))
    return PairProducts(encoding=first.encoding, features=first.features, weights=weights)
