"""Losses on a mixture's moments. Each is half a sum of squares in units of its noise, given by its gradient.

Features have a row for each state of each column. Different columns are independent within a component,
so the mean of a product of their features is the mean over components of the product of their means.
"""

import numpy as np

from fedsynth.arrays import Floats, Integers, Singles

# Added to the features' covariance, so that a column that determines another leaves it invertible.
RIDGE = 0.3
# The variance of a pair's direct links before any is seen; it counts as one observation.
USUAL_LINK_VARIANCE = 3e-3


class ShareLoss:
    def __init__(self, shares: Floats, precisions: Floats) -> None:
        self._shares, self._precisions = shares.astype(np.float32), precisions.astype(np.float32)

    def gradient(self, chances: Singles) -> Singles:
        return np.asarray((self._precisions * (chances.mean(1) - self._shares) / chances.shape[1])[:, None])


class LinkPrior:
    """A Gaussian prior on direct links, with a variance for each pair of columns that is learned as the fit goes.

    Direct links are the entries of the inverse covariance of whitened features. They are near zero for a pair
    that other columns explain, so its noise is shrunk away, while a strong link earns a wide prior.
    """

    def __init__(self, owners: Integers, typical_size: Floats) -> None:
        self._owners = owners
        self._membership = np.eye(owners.max() + 1)[owners]
        self._shape = np.outer(typical_size, typical_size)
        self._apart = owners[:, None] != owners
        self._links = np.zeros(self._shape.shape, np.float32)
        self._set(np.full((owners.max() + 1,) * 2, 10 * USUAL_LINK_VARIANCE))

    def gradient(self, across: Singles, within: Singles) -> Singles:
        """By the covariance of each two features of different columns, given those and the ones within a column."""
        covariance = np.where(self._apart, across, within) + RIDGE * np.eye(len(across), dtype=np.float32)
        inverse = np.linalg.inv(covariance)
        self._links = np.asarray(inverse * (1 + RIDGE) ** 2)
        return np.asarray(-(inverse @ (self._links * self._precisions) @ self._links) * self._apart)

    def learn(self, measured_precisions: Singles) -> None:
        """MacKay's update: the links' sum of squares over the number that the measurements determine."""
        signal = measured_precisions * self.variances
        squares, determined = (
            self._membership.T @ values @ self._membership
            for values in (self._links**2 / self._shape, signal / (1 + signal))
        )
        self._set((squares + USUAL_LINK_VARIANCE) / (determined + 1))

    def _set(self, by_pair: Floats) -> None:
        self.variances: Floats = by_pair[np.ix_(self._owners, self._owners)] * self._shape
        self._precisions = (self._apart / (self.variances + 1e-9)).astype(np.float32)


class PairLoss:
    """Misfit to the means of products of two whitened features, plus the prior. The last feature is the constant."""

    def __init__(self, features: Floats, prior: LinkPrior, means: Floats, precisions: Floats) -> None:
        self._features, self._prior = features.astype(np.float32), prior
        self._means, self.precisions = means.astype(np.float32), precisions.astype(np.float32)

    def misfit(self, chances: Singles) -> float:
        """The mean squared error of an entry, in units of its noise."""
        errors = pair_means(self._features, chances) - self._means
        return float((self.precisions * errors**2).sum() / np.count_nonzero(self.precisions))

    def gradient(self, chances: Singles) -> Singles:
        components = chances.shape[1]
        embedded = self._features.T @ chances
        means = embedded @ embedded.T / components
        by_means = self.precisions * (means - self._means)

        varying, centre = self._features[:, :-1], means[:-1, -1]
        within = varying.T @ (chances.mean(1, keepdims=True) * varying)
        by_covariance = self._prior.gradient(means[:-1, :-1] - np.outer(centre, centre), within)
        by_means[:-1, :-1] += by_covariance
        by_means[:-1, -1] -= by_covariance @ centre
        return np.asarray(self._features @ (by_means / components) @ embedded)


class TripleLoss:
    """Misfit to the means of products of three features; `means` and `precisions` are symmetric tensors."""

    def __init__(self, features: Floats, means: Floats, precisions: Floats) -> None:
        self._features = features.astype(np.float32)
        self._first, self._second = np.nonzero(np.triu(precisions.any(2)))
        self._means = means[self._first, self._second].astype(np.float32)
        self._precisions = precisions[self._first, self._second].astype(np.float32)

    def gradient(self, chances: Singles) -> Singles:
        components = chances.shape[1]
        embedded = self._features.T @ chances
        pairs = embedded[self._first] * embedded[self._second]
        by_means = self._precisions * (pairs @ embedded.T / components - self._means)
        return np.asarray(self._features @ (by_means.T / components @ pairs))


def pair_means(features: Floats | Singles, chances: Singles) -> Floats:
    embedded = features.T @ chances
    return np.asarray(embedded @ embedded.T / chances.shape[1])


def triple_means(features: Floats, chances: Singles) -> Floats:
    embedded = features.T @ chances
    return np.asarray([(embedded * feature) @ embedded.T / chances.shape[1] for feature in embedded])
