import numpy as np
import pandas as pd
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from studies import dealt

from fedsynth.errors import Refusal
from fedsynth.privacy.masking import KeyOffer, run_context
from fedsynth.queries.schema import Grid, Histograms
from fedsynth.site import messages
from fedsynth.tables.numbers import NumberScale


class Consortium:
    def __init__(self, names):
        self.identities = {name: Ed25519PrivateKey.generate() for name in names}
        self.roster = {name: key.public_key().public_bytes_raw() for name, key in self.identities.items()}
        self.context = run_context("run", self.roster, "terms")
        self.offers = {name: KeyOffer(name, self.identities[name], self.context, 0) for name in names}
        self.keys = {name: offer.signed for name, offer in self.offers.items()}

    def masks(self, name, keys=None):
        return self.offers[name].agree(keys or self.keys, self.roster)


@given(st.lists(st.lists(st.integers(-(2**50), 2**50), min_size=3, max_size=3), min_size=1, max_size=6))
def test_masks_cancel_in_the_sum_over_all_sites(vectors):
    sites = Consortium([f"site{k}" for k in range(len(vectors))])
    shares = np.array(vectors).astype(np.uint64)
    masked = [sites.masks(name).masked(share, 7, b"q") for name, share in zip(sites.roster, shares, strict=True)]
    assert np.sum(masked, axis=0, dtype=np.uint64).astype(np.int64).tolist() == np.sum(vectors, axis=0).tolist()


def assert_uniform(words):
    for byte_place in words.view(np.uint8).reshape(-1, 8).T:
        assert stats.chisquare(np.bincount(byte_place, minlength=256)).pvalue > 1e-10


def test_one_reply_and_any_partial_sum_are_uniform(start_run):
    """Without noise and with nearly all cells empty, only the masks can make the bytes uniform."""
    tables = dealt(pd.DataFrame({"x": [0] * 30}))
    run = start_run(tables, privacy={"epsilon": "off"}, sites={name: {"budget": {"epsilon": "off"}} for name in tables})
    run.federation.sum(Histograms(grids=(Grid(column="x", scale=NumberScale(), edges=np.arange(20_000.0)),)), rho=1)
    replies = run.journal.enter(0, "", 0, b"").replies.values()
    first, second, third = (messages.REPLIES.validate_json(reply).words for reply in replies)

    for words in (first, second, third, first + second):
        assert_uniform(words)
    assert not (first + second + third)[1:].any()


@pytest.mark.parametrize("other_round", [(8, b"q"), (7, b"another question")])
def test_sites_that_were_asked_differently_do_not_unmask(other_round):
    sites, zeros = Consortium("ab"), np.zeros(20_000, np.uint64)
    assert_uniform(sites.masks("a").masked(zeros, 7, b"q") + sites.masks("b").masked(zeros, *other_round))


def test_a_key_from_outside_the_roster_or_the_run_is_refused():
    sites, stranger = Consortium("abc"), Consortium("abc")
    other_run = KeyOffer("b", sites.identities["b"], run_context("other", sites.roster, "terms"), 0).signed
    for key in (stranger.keys["b"], other_run, sites.keys["c"]):
        with pytest.raises(Refusal, match="not signed by that site"):
            sites.masks("a", sites.keys | {"b": key})
    with pytest.raises(Refusal, match="roster"):
        sites.masks("a", {name: sites.keys[name] for name in "ab"})
