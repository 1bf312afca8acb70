"""Learners as data. The code behind each is installed at the site, and imported when it is first asked for."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Protocol, Self

from pydantic import Field, model_validator

from fedsynth.arrays import FloatsField, Singles
from fedsynth.models.layout import MOST_WEIGHTS, Architecture, Layout, Widths
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.study.record import Record

Inputs = Mapping[str, Singles]
Placement = Literal["shared", "site"]


class LocalTraining(Protocol):
    """A learner at work on one site's rows."""

    weight: float | None  # in an average; None for the number of rows

    def step(self, inputs: Inputs) -> tuple[Singles, float]:
        """What leaves the site, and the loss."""

    def kept(self) -> Singles:
        """The weights that stay at the site."""


class Learner(Record):
    """With `private` set, everything that the training sends or keeps must follow from DP-SGD's noisy gradients."""

    training: ClassVar[str]
    kind: str

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    def dp_sgd(self) -> DpSgd | None:
        return None


class NetworkLearner(Learner):
    """A step is `passes` over the site's rows or, in private, the steps of the plan."""

    decoder: Architecture
    hidden: Widths  # of the critic or the encoder
    batch: Annotated[int, Field(ge=10, le=10_000)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    passes: Annotated[float, Field(gt=0, le=1000)] = 1
    private: DpSgd | None = None

    @property
    def layout(self) -> Layout:
        return self.decoder.layout

    @property
    def dp_sgd(self) -> DpSgd | None:
        return self.private

    def steps(self, rows: int) -> int:
        return self.private.steps if self.private else max(1, round(self.passes * rows / self.batch)) * bool(rows)


class Similarity(Record):
    """What a site needs to work out its own Fed-TGAN weight."""

    mean_distances: FloatsField
    rows: Annotated[float, Field(ge=1)]
    sites: Annotated[int, Field(ge=1)]


class GanLearner(NetworkLearner):
    training = "fedsynth.site.learners.gan:GanTraining"
    kind: Literal["GAN"] = "GAN"
    generator: Placement | Literal["coordinator"] = "shared"
    critic: Placement = "shared"
    pack: Annotated[int, Field(ge=1, le=10)] = 1
    similarity: Similarity | None = None

    @model_validator(mode="after")
    def _rows_stay_apart_in_private(self) -> Self:
        if self.batch % self.pack or (self.private and (self.pack > 1 or self.similarity)):
            raise ValueError("packs must divide the batch, and a private GAN has neither packs nor similarity weights")
        if self.private and self.generator == "coordinator":
            raise ValueError("a private GAN makes its own fakes")
        if self.pack * (self.layout.width + len(self.layout.condition_states)) * self.hidden[0] > MOST_WEIGHTS:
            raise ValueError(f"a layer may have {MOST_WEIGHTS:,} weights")
        return self


class VaeLearner(NetworkLearner):
    training = "fedsynth.site.learners.vae:VaeTraining"
    kind: Literal["VAE"] = "VAE"
    encoder: Placement = "site"
    decoder_placement: Placement = "shared"

    @model_validator(mode="after")
    def _rows_stay_apart(self) -> Self:
        if self.decoder.residual or self.layout.modes or len(self.layout.conditions) > 1:
            raise ValueError("a VAE has no batch normalisation, no modes and at most one condition")
        return self


class ClassifierLearner(Learner):
    """Predicts the layout's one condition, from the site's rows and `top_up` synthetic ones."""

    training = "fedsynth.site.learners.classifier:ClassifierTraining"
    kind: Literal["classifier"] = "classifier"
    of: Layout
    batch: Annotated[int, Field(ge=10, le=10_000)]
    top_up: Annotated[int, Field(ge=0, le=10**7)] = 0
    favours: Literal["uniform", "minority"] = "uniform"
    private: DpSgd | None = None

    @model_validator(mode="after")
    def _one_target(self) -> Self:
        _ = self.of.classes
        return self

    @property
    def layout(self) -> Layout:
        return self.of

    @property
    def dp_sgd(self) -> DpSgd | None:
        return self.private


class DistanceLearner(Learner):
    """How far each of the site's columns is from the pool's."""

    training = "fedsynth.site.learners.distances:Distances"
    kind: Literal["distances"] = "distances"
    pooled: Layout

    @property
    def layout(self) -> Layout:
        return self.pooled


class SiteEnd(Record):
    """`shared_rows` has a bit for each of the site's pseudonyms: whether all sites hold that person."""

    decoder: Architecture
    shared_rows: bytes


class SplitGanLearner(Learner):
    training = "fedsynth.site.learners.split_gan:SplitGanTraining"
    kind: Literal["split GAN"] = "split GAN"
    ends: Annotated[dict[str, SiteEnd], Field(min_length=1)]
    features: Annotated[int, Field(ge=1, le=512)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]

    @property
    def layout(self) -> Layout:
        return next(iter(self.ends.values())).decoder.layout


AnyLearner = Annotated[
    GanLearner | VaeLearner | SplitGanLearner | ClassifierLearner | DistanceLearner, Field(discriminator="kind")
]
