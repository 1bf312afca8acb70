"""Requests and replies that are damaged, or built to hurt. Each is answered or refused in words."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hostile import assert_readable, changed, cheaply, mutations, splices
from hypothesis import given
from hypothesis import strategies as st

from fedsynth.errors import Refusal
from fedsynth.federation.federation import Federation
from fedsynth.federation.journal import Journal
from fedsynth.federation.replies import replies_of
from fedsynth.models.layout import Architecture, Layout
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.queries.candidates import CandidateScores
from fedsynth.queries.leaves import LeafCounts, LeafTable
from fedsynth.queries.predictions import Predictions
from fedsynth.queries.products import PairProducts
from fedsynth.queries.schema import CellKinds, Grid, Histograms, VocabularyCounts
from fedsynth.queries.tallies import GroupedCounts, RowCount
from fedsynth.site import messages
from fedsynth.site.learners.catalogue import GanLearner, VaeLearner
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding
from fedsynth.tables.streams import sent_table, to_bytes
from fedsynth.tables.trees import Tree

TABLE = pd.DataFrame({"a": ["x", "y", "z", ""] * 5, "b": range(20)})
ENCODING = Encoding(
    columns=(
        CategoryCoding(name="a", labels=("x", "y")),
        QuantityCoding(name="b", scale=NumberScale(), edges=(0, 5, 9), weights=(1, 1), cuts=(0, 1, 2)),
    )
)
TREE = Tree(columns=np.array([0, -1, -1]), children=np.array([1, 2, 2]))
QUERIES = [
    CellKinds(columns=("a",), weights=(2,)),
    Histograms(grids=(Grid(column="b", scale=NumberScale(), edges=np.arange(3.0)),)),
    VocabularyCounts(columns=("a",), words=("x",)),
    GroupedCounts(encoding=ENCODING, groups=((0, 1, 1), (0, 0, 1)), tables=((0, 1),)),
    PairProducts(encoding=ENCODING, features=(np.eye(3), np.eye(3)), weights=np.triu(np.ones((3, 3)), 1)),
    LeafCounts(encoding=ENCODING, tables=(LeafTable(tree=TREE, leaves=TREE.leaves, columns=(1,)),)),
    CandidateScores(encoding=ENCODING, population=1, codes=bytes(4), tables=((0, 1),), copies=True),
    Predictions(encoding=ENCODING, column=0, groups=(0, 1, 1), points=np.ones((6, 2))),
]
NETWORK = Architecture(layout=Layout(encoding=ENCODING, shares=(1 / 3,) * 6, conditions=(0,)), latent=2, hidden=(2,))
LEARNER = {"decoder": NETWORK, "hidden": (2,), "batch": 10, "learning_rate": 0.1}
PLAN = DpSgd(rate=0.5, multiplier=1000, steps=1)


def content(message):
    return json.loads(messages.serialised(message))


def round_of(run, learner):
    return messages.AskRound(run=run, learner=learner, inputs={"unused": np.zeros(2)}, averaged=False)


@pytest.fixture
def run(start_run, monkeypatch):
    monkeypatch.setattr("fedsynth.site.participation.may_ask", lambda method, question: True)
    run = start_run({"site1": TABLE}, evaluation={"holdout": 0})
    assert run.federation
    return run


def reply_to(run, request):
    raw = request if isinstance(request, bytes) else json.dumps(request).encode()
    reply = messages.REPLIES.validate_json(run.sites.exchange(raw)["site1"])
    if isinstance(reply, messages.Refused):
        assert_readable(reply.reason)
    return reply


def test_a_changed_request_is_answered_or_refused_whatever_the_rows(run):
    """The held-out part is empty here, so a refusal that depended on rows would show."""
    id_, numbers = run.record.id, count()
    sums = [content(messages.AskSum(run=id_, query=query, rho=1e-9, part="training")) for query in QUERIES]
    assert all(reply_to(run, asked | {"sequence": next(numbers)}).kind == "share" for asked in sums)

    @given(st.sampled_from(sums).flatmap(lambda asked: mutations(asked["query"])))
    def ask(query):
        full, empty = (
            reply_to(run, sums[0] | {"query": query, "part": part, "sequence": next(numbers)})
            for part in ("training", "holdout")
        )
        assert (full.kind, np.shape(getattr(full, "words", 0))) == (empty.kind, np.shape(getattr(empty, "words", 0)))

    ask()


def test_any_other_changed_request_leaves_the_site_at_work(run):
    id_, terms, numbers = run.record.id, run.record.approved, count()
    requests = [
        messages.AskRoom(terms=terms),
        messages.AskLabels(run=id_, columns=("a",), rho=1e-9),
        messages.AskRanges(run=id_, scales={"b": NumberScale()}),
        round_of(id_, VaeLearner(**LEARNER, decoder_placement="site", private=PLAN)),
    ]

    @given(st.sampled_from(requests).flatmap(lambda r: mutations(content(r)) | splices(messages.serialised(r))))
    def ask(request):
        numbered = isinstance(request, dict) and request.get("sequence") == 0
        reply_to(run, request | {"sequence": next(numbers)} if numbered else request)

    ask()
    honest = messages.AskSum(run=id_, query=RowCount(), rho=1e-9, part="holdout", sequence=10**9)
    assert reply_to(run, content(honest)).kind == "share"


def test_huge_declared_shapes_and_networks_are_refused_cheaply(run):
    wide = Encoding(columns=tuple(CategoryCoding(name=name, labels=("x",) * 4999) for name in "abcd"))
    layout = Layout(encoding=wide, shares=(1 / 5000,) * 20_000, conditions=(0, 1, 2, 3))
    gan = content(round_of(run.record.id, GanLearner(**LEARNER, private=PLAN)))
    large = changed(gan, ["learner", "decoder", "layout"], content(layout))
    cube = GroupedCounts(encoding=ENCODING, groups=((0, 1, 999),) * 2, tables=((0, 1, 0),))
    bombs = [
        (b"[" * 100_000, "malformed"),
        (changed(gan, ["inputs", "fakes"], {"shape": [10**12, 0], "data": ""}), "shape of its data"),
        (changed(gan, ["inputs", "fakes"], {"shape": [10**400], "data": "AAAAAA=="}), "shape of its data"),
        (changed(gan, ["learner", "hidden"], [10**9]), "malformed"),
        (changed(large, ["learner", "decoder", "residual"], True), "a layer may have"),
        (changed(large, ["learner"], large["learner"] | {"hidden": [1024], "pack": 10, "private": None}), "a layer"),
        (content(messages.AskSum(run=run.record.id, query=cube, rho=1e-9, part="training")), "5,000,000 entries"),
    ]
    for bomb, message in bombs:
        with cheaply():
            assert message in reply_to(run, bomb).reason


def test_a_gan_is_not_trained_under_noise_on_the_whole_site(run):
    asked = content(round_of(run.record.id, GanLearner(**LEARNER))) | {"site_noise": {"clip": 1, "rho": 1e-9}}
    assert "only a VAE" in reply_to(run, asked).reason


@pytest.mark.parametrize("compression", ["zstd", "lz4", None])
def test_a_table_that_declares_more_than_it_holds_is_refused_cheaply(compression):
    column = np.zeros(10**7) if compression else pa.Array.from_buffers(pa.null(), 2 * 10**9, [None])
    table, sink = pa.table({"a": column}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as stream:
        stream.write_table(table)
    with cheaply(), pytest.raises((ValueError, OSError), match=r"uncompressed|more cells"):
        sent_table(sink.getvalue().to_pybytes())
    honest = pa.table({"a": pa.array(["x", "y", "x"]).dictionary_encode()})
    assert sent_table(to_bytes(honest)).equals(honest)


class Tampering:
    def __init__(self, sites, change):
        self._sites, self._change = sites, change

    def exchange(self, message):
        replies = self._sites.exchange(message)
        return {site: self._change(reply) if b'"words"' in reply else reply for site, reply in replies.items()}


def test_a_changed_share_is_refused_before_it_is_journalled(run):
    journals = (Journal(Path(f"journal{number}.db")) for number in count())

    def total(change, journal):
        federation = Federation(run.record.id, run.record.approved, Tampering(run.sites, change), journal)
        return federation.sum(QUERIES[0], rho=0.001).values

    honest = total(lambda reply: reply, next(journals))
    for words in ({"shape": [0], "data": ""}, {"shape": [1], "data": "A" * 11 + "="}, {"shape": [5, 1]}, {"data": 1}):

        def change(reply, words=words):
            share = json.loads(reply)
            return json.dumps(share | {"words": share["words"] | words}).encode()

        with pytest.raises(Refusal, match="site1"):
            total(change, journal := next(journals))
        assert total(lambda reply: reply, journal).tolist() == honest.tolist()


REPLIES = [
    messages.MaskedShare(words=np.ones(2), key_set=b"k"),
    messages.Trained(values=np.ones(2), counts=np.ones(1), loss=0),
    messages.Labels(labels={"a": ["x"]}),
    messages.Ranges(steps={"b": (0, 1)}),
    messages.Scores(scores={"tvd2": 0.1}),
    messages.Refused(reason="No."),
]


@given(st.sampled_from(REPLIES), st.data())
def test_a_changed_reply_is_read_or_refused_with_its_sites_name(reply, data):
    changes = mutations(content(reply)).map(lambda document: json.dumps(document).encode())
    kind = messages.Done if isinstance(reply, messages.Refused) else type(reply)
    try:
        assert isinstance(replies_of(kind, {"a": data.draw(changes | splices(messages.serialised(reply)))})["a"], kind)
    except Refusal as refusal:
        assert_readable(str(refusal))
        assert str(refusal).startswith("Site a refused.")
