"""Everything that may pass between the coordinator and a site."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, TypeAdapter, model_validator

from fedsynth.arrays import FloatsField, Singles, SinglesField, WordsField
from fedsynth.privacy.accounting import Guarantee
from fedsynth.privacy.ledger import Part
from fedsynth.privacy.masking import SignedKey
from fedsynth.queries.catalogue import AnyQuery
from fedsynth.site.learners.catalogue import AnyLearner, VaeLearner
from fedsynth.study.columns import MAX_COLUMNS
from fedsynth.study.record import Record
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Terms
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.quantities import Scale

LARGEST_INPUT = 1e6

RunId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]
Rho = Annotated[float, Field(ge=1e-15, le=1e6)]


def _moderate(values: Singles) -> Singles:
    if (abs(values) > LARGEST_INPUT).any():
        raise ValueError("must hold numbers of a sane size")
    return values


class Request(Record):
    run: RunId


class Begin(Request):
    """Asks a networked site to do what an embedded one's holder does: check its rows, and take a snapshot."""

    kind: Literal["begin"] = "begin"
    terms: Terms
    sites: tuple[str, ...]


class Reserve(Request):
    kind: Literal["reserve"] = "reserve"
    terms: Terms


class ShareKeys(Request):
    kind: Literal["keys"] = "keys"
    keys: dict[str, SignedKey]


class AskCumulative(Request):
    kind: Literal["cumulative"] = "cumulative"


class AskRoom(Record):
    """How many more runs on these terms the site's cap allows."""

    kind: Literal["room"] = "room"
    terms: Terms


class End(Request):
    kind: Literal["end"] = "end"


class Question(Request):
    """A request that reads rows. The coordinator journals it, and the site's ledger records it."""

    sequence: Annotated[int, Field(ge=0, lt=2**63)] = 0


class AskSum(Question):
    kind: Literal["sum"] = "sum"
    query: AnyQuery
    rho: Rho
    part: Part


class SiteNoise(Record):
    """Clip the site's whole update, and add noise in the masked sum."""

    clip: Annotated[float, Field(ge=1e-3, le=1e3)]
    rho: Rho


class AskRound(Question):
    """One round of local training, at every site or at `only`. `count_rho` buys the site's noisy size."""

    kind: Literal["round"] = "round"
    learner: AnyLearner
    inputs: dict[str, Annotated[SinglesField, AfterValidator(_moderate)]]
    averaged: bool = True
    only: str | None = None
    count_rho: Rho | None = None
    site_noise: SiteNoise | None = None

    @model_validator(mode="after")
    def _site_noise_is_for_a_vae(self) -> Self:
        # Without DP-SGD the steps grow with the rows. A GAN's would show in torch's random stream, and in errors.
        if self.site_noise and not isinstance(self.learner, VaeLearner):
            raise ValueError("only a VAE is trained under noise on the whole site")
        return self


class AskLabels(Question):
    kind: Literal["labels"] = "labels"
    columns: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_COLUMNS)]
    rho: Rho


class AskPseudonyms(Question):
    kind: Literal["pseudonyms"] = "pseudonyms"


class AskRanges(Question):
    kind: Literal["ranges"] = "ranges"
    scales: dict[str, Scale]


class AskScores(Question):
    kind: Literal["scores"] = "scores"
    encoding: Encoding
    synthetic: bytes
    classifier: SinglesField | None = None  # the CNN that synthetic images have trained


class Reserved(Record):
    kind: Literal["reserved"] = "reserved"
    key: SignedKey
    share: Sharing


class Cumulative(Record):
    kind: Literal["cumulative"] = "cumulative"
    spent: Guarantee


class Room(Record):
    """None if the site has no cap."""

    kind: Literal["room"] = "room"
    runs: int | None


class Done(Record):
    kind: Literal["done"] = "done"


class MaskedShare(Record):
    kind: Literal["share"] = "share"
    words: WordsField
    key_set: bytes


class Trained(Record):
    kind: Literal["trained"] = "trained"
    values: SinglesField
    counts: FloatsField
    loss: float


class Labels(Record):
    kind: Literal["labels"] = "labels"
    labels: dict[str, list[str]]


class Pseudonyms(Record):
    kind: Literal["pseudonyms"] = "pseudonyms"
    pseudonyms: WordsField


class Ranges(Record):
    kind: Literal["ranges"] = "ranges"
    steps: dict[str, tuple[float, float]]


class Scores(Record):
    """Empty unless the site shares exact metrics."""

    kind: Literal["scores"] = "scores"
    scores: dict[str, float]


class Refused(Record):
    kind: Literal["refused"] = "refused"
    reason: str
    cause: str = "Refusal"


AnyQuestion = AskSum | AskRound | AskLabels | AskPseudonyms | AskRanges | AskScores
AnyRequest = Begin | Reserve | ShareKeys | AskCumulative | AskRoom | End | AnyQuestion
Reply = Reserved | Cumulative | Room | Done | MaskedShare | Trained | Labels | Pseudonyms | Ranges | Scores | Refused

REQUESTS: TypeAdapter[AnyRequest] = TypeAdapter(Annotated[AnyRequest, Field(discriminator="kind")])
REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def serialised(message: Record) -> bytes:
    return message.model_dump_json().encode()
