"""A coordinator that breaks each rule in turn, and prints what the lab's sites gave it."""

import json
import secrets
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from fedsynth.federation.sites import connected
from fedsynth.network.kits import Kit
from fedsynth.privacy.masking import KeyOffer, run_context
from fedsynth.queries.schema import Grid, Histograms
from fedsynth.site import messages
from fedsynth.study.loading import Overrides, load_study
from fedsynth.tables.numbers import NumberScale

study, run, got = load_study([Path("study.yaml")], Overrides()), secrets.token_hex(16), {}
with connected(study) as sites:

    def send(request):
        replies = sites.exchange(messages.serialised(request))
        return {site: messages.REPLIES.validate_json(reply) for site, reply in replies.items()}

    def attempt(name, request):
        got[name] = {site: getattr(reply, "reason", reply.kind) for site, reply in send(request).items()}

    def histogram(column, sequence=0, rho=0.001):
        query = Histograms(grids=(Grid(column=column, scale=NumberScale(), edges=np.arange(2000.0)),))
        return messages.AskSum(run=run, sequence=sequence, query=query, rho=rho, part="training")

    def begin(names=study.remote_sites, **privacy):
        changed = terms.model_copy(update={"privacy": terms.privacy.model_copy(update=privacy)})
        return messages.Begin(run=run, terms=changed, sites=names)

    terms = sites.ingest()
    attempt("a smaller roster", begin(study.remote_sites[:2]))
    attempt("fewer colluding sites", begin(colluding_sites=0))
    attempt("a larger epsilon", begin(epsilon=2.0))
    attempt("no privacy", begin(epsilon=None))

    send(begin())
    keys = {site: reply.key for site, reply in send(messages.Reserve(run=run, terms=terms)).items()}
    context = run_context(run, Kit.of_coordinator().network.roster, terms.model_dump_json())
    forged = KeyOffer("oslo", Ed25519PrivateKey.generate(), context, 0).signed
    attempt("a swapped key", messages.ShareKeys(run=run, keys=keys | {"oslo": forged}))
    attempt("a dropped key", messages.ShareKeys(run=run, keys={site: keys[site] for site in ("leeds", "basel")}))
    attempt("a sum without keys", histogram("age"))

    send(messages.ShareKeys(run=run, keys=keys))
    attempt("exact metadata", messages.AskRanges(run=run, scales={"age": NumberScale()}))
    attempt("more than was reserved", histogram("age", rho=1))

    def share_of_small_entries(replies):
        total = np.sum([reply.words for reply in replies], axis=0, dtype=np.uint64).astype(np.int64)
        return float((np.abs(total) < 2**40).mean())

    alike, first, second = (send(histogram(column, n)) for n, column in enumerate(["age", "age", "icu_days"]))
    got["readable when asked alike"] = share_of_small_entries(alike.values())
    got["readable when asked differently"] = share_of_small_entries([first["leeds"], first["basel"], second["oslo"]])
    attempt("another question under a used number", histogram("icu_days", 0))
    send(messages.End(run=run))

    opened = []
    while len(opened) < 20 and all(reply.kind == "done" for reply in send(begin()).values()):
        opened.append(run)
        run = secrets.token_hex(16)
    attempt("past the cap", begin())
    for open_run in [*opened, run]:
        send(messages.End(run=open_run))
print(json.dumps(got))
