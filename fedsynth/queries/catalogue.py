"""The list of sums. A site refuses any other."""

from typing import Annotated

from pydantic import Field

from fedsynth.queries.accuracy import Accuracy
from fedsynth.queries.candidates import CandidateScores
from fedsynth.queries.images import ClusterScatters, ClusterSums, ResidualNorms, Tones
from fedsynth.queries.leaves import LeafCounts
from fedsynth.queries.predictions import Predictions
from fedsynth.queries.products import PairProducts, TripleProducts
from fedsynth.queries.schema import CellKinds, DecimalPlaces, Histograms, VocabularyCounts
from fedsynth.queries.tallies import ColumnCounts, GroupedCounts, RowCount

AnyQuery = Annotated[
    RowCount
    | CellKinds
    | DecimalPlaces
    | Histograms
    | VocabularyCounts
    | ColumnCounts
    | GroupedCounts
    | PairProducts
    | TripleProducts
    | LeafCounts
    | CandidateScores
    | ResidualNorms
    | ClusterSums
    | ClusterScatters
    | Tones
    | Predictions
    | Accuracy,
    Field(discriminator="kind"),
]
