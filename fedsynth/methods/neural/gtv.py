"""Zhao et al. (2023): a GAN across sites that hold different columns of the same people."""

from collections.abc import Sequence
from functools import reduce
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from fedsynth.arrays import Floats, Singles
from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation, State
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.method import Context, Method
from fedsynth.methods.neural.preparation import Batch, Count, require_unmasked_replies
from fedsynth.models.adversarial import ABSOLUTE, NEWEST, NO_MOMENTUM
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.networks import Decoder, adam, descend, device, load_vector, perceptron, vector_of
from fedsynth.models.neural import Decoders
from fedsynth.queries.tallies import ColumnCounts, noisy_tables
from fedsynth.site.learners.catalogue import SiteEnd, SplitGanLearner
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding

LATENT, HIDDEN, SITE_HIDDEN, FEATURES = 32, 64, 64, 32
LEARNING_RATE = 8e-3
FEWEST_SHARED = 20


class Gtv(Method):
    private: ClassVar[bool] = False
    vertical: ClassVar[bool] = True

    steps: Count = 1000
    batch: Batch = 400

    def check(self, study: Study) -> None:
        require_unmasked_replies(study)

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders:
        counts = noisy_tables(federation.sum(ColumnCounts(encoding=encoding), rho=federation.rho_left()))
        pseudonyms = federation.pseudonyms()
        shared = reduce(np.intersect1d, pseudonyms.values())
        if len(shared) < FEWEST_SHARED:
            raise Refusal(f"The sites share {len(shared)} people. Check their keys, and their `matching_secret`.")
        federation.count_as_rows(len(shared))

        held = federation.terms.vertical or {}
        holders = {name: site for site, names in held.items() for name in names}
        shares = {
            name: _own_shares(column, len(pseudonyms[holders[name]]))
            for name, (column, _) in zip(encoding.names, counts, strict=True)
        }
        ends = {
            site: SiteEnd(
                decoder=Architecture(layout=_layout(encoding, shares, names), latent=HIDDEN, hidden=(SITE_HIDDEN,)),
                shared_rows=np.packbits(np.isin(pseudonyms[site], shared)).tobytes(),
            )
            for site, names in held.items()
            if shares.keys() & names
        }
        if len(ends) < len(held):
            raise Refusal(f"No column of {', '.join(held.keys() - ends.keys())} is left after discovery. Declare one.")
        learner = SplitGanLearner(ends=ends, features=FEATURES, learning_rate=LEARNING_RATE)
        schedule, tops = Schedule(federation, learner, context.record), _Tops(len(ends), self.batch, context)

        def hand_over(_: int, state: State) -> State:
            replies = schedule.collect(self.steps, {"hand over": np.zeros(0, np.float32)})
            return {f"end {place}": replies[site].values for place, site in enumerate(ends)}

        trained = schedule.rounds(
            self.steps, tops.first_state(), lambda number, state: tops.advance(schedule, number, state)
        )
        bottoms = schedule.rounds(1, {}, hand_over).values()
        return _joined(
            _layout(encoding, shares, encoding.names), trained["settled"], list(ends.values()), list(bottoms)
        )


class _Tops:
    """The coordinator's parts: the start of the generator, and the end of the critic."""

    def __init__(self, sites: int, batch: int, context: Context) -> None:
        self._sites, self._batch, self._context = sites, batch, context
        self.generator = nn.Sequential(nn.Linear(LATENT, HIDDEN), nn.ReLU()).to(device())
        self.critic = perceptron([sites * FEATURES, 128, 1], ABSOLUTE)
        self._optimisers = [adam([network], LEARNING_RATE, NO_MOMENTUM) for network in (self.generator, self.critic)]

    def first_state(self) -> State:
        slopes = np.zeros((self._sites, 2, 2 * self._batch, FEATURES), np.float32)
        return {
            "tops": vector_of(self.generator, self.critic),
            "settled": vector_of(self.generator),
            "slopes": slopes,
            "latent": self._latent(),
        }

    def _latent(self) -> Singles:
        return self._context.rng.standard_normal((self._batch, LATENT), np.float32)

    def advance(self, schedule: Schedule, number: int, state: State) -> State:
        load_vector(state["tops"], self.generator, self.critic)
        latent = self._latent()
        hidden = self.generator(torch.tensor(latent, device=device())).detach().cpu().numpy()
        inputs = {"hidden": hidden, "slopes": state["slopes"], "round": np.array([number], np.float32)}
        replies = schedule.collect(number, inputs)
        assert isinstance(schedule.learner, SplitGanLearner)
        sent = torch.tensor(np.stack([replies[site].values for site in schedule.learner.ends]), device=device())
        flat_features, back = sent.split([2 * self._batch * FEATURES, self._batch * HIDDEN], 1)

        features = flat_features.reshape(self._sites, -1, FEATURES).requires_grad_()
        real, fake = self.critic(features.transpose(0, 1).flatten(1)).chunk(2)
        softplus = nn.functional.softplus
        losses = (softplus(-real) + softplus(fake)).mean(), softplus(-fake).mean()
        slopes = torch.stack([torch.autograd.grad(loss, features, retain_graph=True)[0] for loss in losses], 1)
        # The sites' gradients for the generator come back one round late.
        late = (
            self.generator(torch.tensor(state["latent"], device=device())) * back.sum(0).view(self._batch, -1)
        ).sum()
        for optimiser, loss in zip(self._optimisers, (late, losses[0]), strict=True):
            descend(optimiser, loss)
        self._context.record("loss", losses[1].item())
        settled = state["settled"] + np.float32(NEWEST) * (vector_of(self.generator) - state["settled"])
        return {
            "tops": vector_of(self.generator, self.critic),
            "settled": settled,
            "slopes": slopes.cpu().numpy(),
            "latent": latent,
        }


def _own_shares(counts: Floats, rows: int) -> Floats:
    """Other sites count their rows as missing in this column, so that count is worked out instead."""
    present = counts[:-1].round()
    return np.append(present, rows - present.sum()) / rows


def _layout(encoding: Encoding, shares: dict[str, Floats], names: Sequence[str]) -> Layout:
    part = Encoding(
        columns=tuple(column for column in encoding.columns if column.name in shares and column.name in names)
    )
    return Layout(encoding=part, shares=tuple(np.concatenate([shares[name] for name in part.names])))


def _joined(layout: Layout, top: Singles, ends: Sequence[SiteEnd], bottoms: Sequence[Singles]) -> Decoders:
    """All parts as one decoder, in which each site's hidden units feed that site's columns alone."""
    architecture = Architecture(layout=layout, latent=LATENT, hidden=(HIDDEN, SITE_HIDDEN * len(ends)))
    whole = Decoder(architecture)
    weights = whole.state_dict()
    weights["output.weight"].zero_()
    load_vector(top, whole.hidden[0])
    for place, (end, bottom) in enumerate(zip(ends, bottoms, strict=True)):
        load_vector(bottom, part := Decoder(end.decoder))
        own, units = part.state_dict(), slice(place * SITE_HIDDEN, (place + 1) * SITE_HIDDEN)
        columns = [layout.encoding.names.index(name) for name in end.decoder.layout.encoding.names]
        states = torch.as_tensor(np.flatnonzero(np.isin(layout.owners, columns)))
        weights["hidden.1.0.weight"][units], weights["hidden.1.0.bias"][units] = (
            own["hidden.0.0.weight"],
            own["hidden.0.0.bias"],
        )
        weights["output.weight"][states, units], weights["output.bias"][states] = (
            own["output.weight"],
            own["output.bias"],
        )
    return Decoders.one(architecture, vector_of(whole))
