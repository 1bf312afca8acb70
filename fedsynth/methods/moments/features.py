"""The vectors that stand for a column's states in a sum of products."""

import numpy as np

from fedsynth.arrays import Floats, Singles
from fedsynth.methods.moments.margins import Margin, Margins
from fedsynth.methods.moments.plan import Plan
from fedsynth.methods.moments.targets import PairRounds
from fedsynth.models.moment_losses import pair_means
from fedsynth.models.smoothing import smooth_features

# Bounds the entries of a pair round, and so the time that sites spend drawing noise.
MOST_FEATURES = 600
# A feature is left out if even a perfect link to the largest one would be this many times the noise.
FAINTEST_LINK = 0.7
TARGET_PREFERENCE = 3.0
# Relative to the constant. Smaller features leave more of a triple round to the pairs among them.
TRIPLE_SCALE = 0.85


def pair_features(margins: Margins, plan: Plan) -> tuple[Floats, ...]:
    """Centred and uncorrelated within each column, largest first. A state that is never generated has zeros."""
    found = [_principal_features(column, plan.roughness) for column in margins.columns]
    variances = np.sort(np.concatenate([[0], *(variances for _, variances in found)]))[::-1]
    noise = variances.sum() / (plan.signal * (2 * (1 - plan.count_share)) ** 0.5)
    faintest = (FAINTEST_LINK * noise) ** 2 / max(variances[0], 1e-9)
    smallest = max(faintest, variances[MOST_FEATURES:].max(initial=1e-8))
    return tuple(
        column.members @ features[:, variances > smallest]
        for column, (features, variances) in zip(margins.columns, found, strict=True)
    )


def _principal_features(column: Margin, roughness: float) -> tuple[Floats, Floats]:
    """Centring makes common states short, so that the clip, and with it the noise, is small."""
    shares, bins = column.shares, column.ordered
    features = np.eye(len(shares))
    if bins:
        place = 0.7 * (shares.cumsum() - shares / 2)[:bins] / shares[:bins].sum() + 0.3 * np.arange(bins) / bins
        features[:bins, :bins] = smooth_features(place, roughness)
    # Rare states are lengthened a little: they add to the clip less than to the error.
    features *= (shares[:, None] + 0.02) ** -0.25
    features -= shares @ features
    variances, rotation = np.linalg.eigh(features.T @ (shares[:, None] * features))
    return features @ rotation[:, :0:-1], variances[:0:-1]


def triple_features(pairs: PairRounds, chances: Singles, plan: Plan, target: str | None) -> tuple[Floats, ...]:
    """The combinations of each column's features that the fit ties most strongly to other columns."""
    query = pairs.query
    owners = query.owners[:-1]
    links = (pair_means(pairs.whitened, chances) * pairs.scales)[:-1, :-1] * (owners[:, None] != owners)
    candidates = []
    for place, (name, table) in enumerate(zip(query.encoding.names, query.features, strict=True)):
        preference = TARGET_PREFERENCE if name == target else 1.0
        strengths, rotation = np.linalg.eigh(links[owners == place] @ links[owners == place].T)
        candidates.append((preference * strengths, TRIPLE_SCALE * preference**0.25 * table @ rotation))

    strengths = np.concatenate([strengths for strengths, _ in candidates])
    ranking = strengths.copy()
    # A product needs three columns, so the strongest three each keep their best feature.
    bests = np.flatnonzero(np.diff(owners, append=-1))
    ranking[bests[np.argsort(-strengths[bests])[:3]]] = np.inf
    chosen = np.isin(np.arange(len(owners)), np.argsort(-ranking)[: plan.triple_features])
    return tuple(features[:, chosen[owners == place]] for place, (_, features) in enumerate(candidates))
