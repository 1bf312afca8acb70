"""Handing rows to a baseline that pools them. No message asks for this, so it cannot happen across machines."""

import math

import pyarrow as pa

from fedsynth.privacy.accounting import Cost
from fedsynth.privacy.ledger import Charge
from fedsynth.site.folder import SiteFolder
from fedsynth.site.snapshot import Snapshot

NO_QUESTION = -1


def training_rows(folder: SiteFolder, run: str) -> pa.Table:
    """The ledger takes an infinite charge only in a run without privacy, which the site must have allowed."""
    charge = Charge(run, NO_QUESTION, b"", "training", "every row trained on, pooled", Cost.of(rho=math.inf))
    folder.ledger.answer_once(charge, lambda _: b"{}")
    snapshot = Snapshot.open(folder.snapshot(run), folder.name)
    return snapshot.parts["training"].table.select(list(snapshot.terms.modelled))
