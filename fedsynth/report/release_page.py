"""report.html. It draws on the statement, noisy scores and the synthetic table, and on nothing else."""

import pyarrow as pa
from jinja2 import Environment, PackageLoader, StrictUndefined

from fedsynth.federation.holdout import PooledScore
from fedsynth.queries.query import Rows
from fedsynth.queries.tallies import ColumnCounts
from fedsynth.report.statement import Statement
from fedsynth.tables.encoding import Encoding

MOST_BARS = 24


def release_page(
    statement: Statement,
    scores: dict[str, PooledScore | None],
    synthetic: pa.Table,
    encoding: Encoding,
    rows: int,
) -> str:
    shares = iter(ColumnCounts(encoding=encoding).total(Rows(synthetic)) / synthetic.num_rows)
    columns = {}
    for coding in encoding.codings:
        bars = [(name, share) for name, share in zip(coding.state_names(), shares, strict=False) if share]
        columns[coding.name] = bars if coding.ordered else sorted(bars, key=lambda bar: -bar[1])[:MOST_BARS]
    pages = Environment(loader=PackageLoader("fedsynth.report", "."), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("release.html").render(statement=statement, scores=scores, columns=columns, rows=rows)
