"""Hundreds of clients in one process, on the product's own recipes and learners.

Masks cancel, and their cost grows with the square of the clients, so they are left out, as are the ledgers.
Noise on sums has the product's scale, but comes from NumPy.
"""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.federation import Federation
from fedsynth.federation.journal import Journal
from fedsynth.methods.catalogue import chosen_method
from fedsynth.methods.method import Context
from fedsynth.models.model import Model, Provenance
from fedsynth.privacy import noise
from fedsynth.queries.query import Rows
from fedsynth.site import messages
from fedsynth.site.training import Trainer
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Study
from fedsynth.tables.cells import as_cells
from fedsynth.tables.pixels import with_pixels


def rows_of(x: np.ndarray, y: np.ndarray) -> Rows:
    return Rows(with_pixels(as_cells(pa.table({"label": y})), x[..., None]))


class Crowd(Federation):
    """The test images stand in for the held-out people."""

    def __init__(self, study: Study, clients: list[Rows], test: Rows, journal: Journal) -> None:
        self.study, self._parts, self._kept = study, {"training": clients, "holdout": [test]}, [None] * len(clients)
        self._trainers = [Trainer(rows, study, len(clients)) for rows in clients]
        super().__init__("0" * 32, study, None, journal)

    def model(self) -> Model:
        encoding, context = discover_schema(self).encoding, Context(np.random.default_rng(), lambda *_: None)
        made = Provenance(method=self.study.method.name, epsilon=None, delta=0, unit="", outside_guarantee=())
        return Model(encoding, chosen_method(self.study).train(self, encoding, context), made, self.study.images)

    def _with_keys(self, act):
        self.sharing = dict.fromkeys(self.study.site_names, Sharing())

    def _ask(self, question, reply, rho=0.0, journal_replies=True):
        self._sequence += 1
        if isinstance(question, messages.AskSum):
            plan = self._noise_plan(question.query, question.rho)
            shares = [plan.noisy_share(question.query.total(rows)) for rows in self._parts[question.part]]
        else:
            rounds = [trainer.round(question, kept) for trainer, kept in zip(self._trainers, self._kept, strict=True)]
            self._kept, shares = [done.kept for done in rounds], [done.words for done in rounds]
            assert question.averaged, "a crowd only adds up"
        return question, {k: messages.MaskedShare.model_construct(words=words) for k, words in enumerate(shares)}


def _quick_noise(counts: np.ndarray, *, scale: float) -> np.ndarray:
    return counts + np.rint(np.random.default_rng().normal(0, scale, len(counts))).astype(np.int64)


@contextmanager
def crowd(x: np.ndarray, y: np.ndarray, owners: np.ndarray, test: Rows, **study):
    clients = [rows_of(x[owners == client], y[owners == client]) for client in range(owners.max() + 1)]
    images = {"size": x.shape[1:], "labels": np.unique(y).astype(str).tolist()}
    terms = Study.model_validate({"sites": [f"c{k}" for k in range(len(clients))], "images": images, **study})
    with TemporaryDirectory() as scratch, patch.object(noise, "add_noise", _quick_noise):
        yield Crowd(terms, clients, test, Journal(Path(scratch, "journal.db")))
