"""A site's exact scores of the synthetic table."""

import pyarrow as pa

from fedsynth.evaluation.distances import mean_tvd
from fedsynth.site.snapshot import Snapshot
from fedsynth.tables.encoding import Encoding


def exact_scores(snapshot: Snapshot, synthetic: pa.Table, encoding: Encoding) -> dict[str, float]:
    real, made = snapshot.parts["training"].codes(encoding), encoding.encode(synthetic)
    scores = {f"tvd{order}": mean_tvd(real, made, encoding.sizes, order) for order in (1, 2)}
    return {name: score for name, score in scores.items() if score is not None}
