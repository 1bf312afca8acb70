"""Mistakes that published synthesizers have made, planted in the real site code."""

from dataclasses import replace

import numpy as np
import torch

from fedsynth.privacy import noise, private_gradients
from fedsynth.privacy.accounting import Cost
from fedsynth.privacy.ledger import Ledger
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.queries.products import Products
from fedsynth.site import snapshot
from fedsynth.site.people import NOBODY


def halved_noise(patch):
    add_noise = noise.add_noise
    patch.setattr(noise, "add_noise", lambda counts, scale: add_noise(counts, scale=scale / 2))
    halved_gradient_noise(patch)


def halved_gradient_noise(patch):
    gradient_noise = PrivateGradients._noise
    patch.setattr(PrivateGradients, "_noise", lambda self, like: gradient_noise(self, like) / 2)


def skipped_clip(patch):
    def total(query, rows):
        return query.model_copy(update={"clip": 1e9})._total(rows.codes(query.encoding), kept=True)

    patch.setattr(Products, "total", total)
    patch.setattr(private_gradients, "_squares", lambda rows: torch.zeros(len(rows), dtype=torch.float64))


def uncharged_query(patch):
    answer_once = Ledger.answer_once

    def forgetting(ledger, charge, answer):
        return answer_once(ledger, replace(charge, cost=Cost()) if "column counts" in charge.what else charge, answer)

    patch.setattr(Ledger, "answer_once", forgetting)


def uncapped_person(patch):
    patch.setattr(snapshot, "within_cap", lambda people, most_rows: np.asarray(people != NOBODY))
