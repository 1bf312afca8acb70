"""Study files, site files and model folders that are damaged, or built to hurt. Each works or is refused in words."""

import io
import json
import zipfile
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
from hostile import assert_readable, changed, cheaply, mutations, splices
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.lib import format as npy

import fedsynth
from fedsynth.errors import Refusal
from fedsynth.methods.catalogue import chosen_method
from fedsynth.models.chain import Chain, Link
from fedsynth.models.layout import Architecture, Layout
from fedsynth.models.mixture import Mixture
from fedsynth.models.model import Model, Provenance
from fedsynth.models.model_folder import save_model
from fedsynth.models.networks import Decoder, vector_of
from fedsynth.models.neural import Decoders
from fedsynth.models.pool import Pool
from fedsynth.privacy.ledger import Ledger
from fedsynth.site.site_file import SiteFile
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.rules import AllowedPairs, AtLeast, MissingUnless
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.dates import DateScale
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.gaps import GapCoding
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding
from fedsynth.tables.trees import Tree

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

SITE = {"data": "a.csv", "encoding": "cp1250", "recode": {"sex": {"M": "m"}}, "budget": {"epsilon": 8}}
STUDY = {
    "sites": {"a": SITE},
    "columns": {
        "sex": {"values": ["f", "m"]},
        "came": {"type": "date", "min": "2020-01-01", "max": "2021-01-01"},
        "left": "date",
        "dose": {"type": "decimal", "min": 0, "max": 9, "decimals": 1},
    },
    "rules": [{"column": "left", "at_least": "came"}, {"column": "dose", "missing_unless": {"sex": ["f"]}}],
    "privacy": {"epsilon": 1, "delta": 1e-6, "person": "id", "max_rows_per_person": 2},
    "method": {"name": "bayes-net", "max_parents": 2},
}
SYNTAX = st.sampled_from(b'[ { ] : , ? &a *a !!x !!set " \\U99999999 \\ud800 \0 \xff \n --- <<: {}: [[]]:'.split(b" "))


def open_study(path):
    study = load_study([path], Overrides())
    return chosen_method(study), study.terms(list(study.columns)).model_dump_json()


FILES = [(open_study, STUDY), (SiteFile.load, SITE | {"name": "a", "kit": "kit", "methods": ["moments"]})]


def works_or_is_refused(act):
    try:
        act()
    except Refusal as refusal:
        assert_readable(str(refusal))


@pytest.mark.parametrize(("load", "document"), FILES, ids=["study", "site"])
@in_one_folder
@given(data=st.data())
def test_a_changed_settings_file(load, document, data):
    changes = mutations(document).map(lambda content: json.dumps(content).encode())
    Path("file.yaml").write_bytes(data.draw(changes | splices(json.dumps(document).encode(), SYNTAX)))
    works_or_is_refused(lambda: load(Path("file.yaml")))


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
YAML_BOMBS = {
    "aliases": (LAUGHS, "aliases written out"),
    "a long text many times": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 2000}]", "aliases written out"),
    "a circle": ("sites: &a {b: *a}", "aliases written out"),
    "brackets": ("sites: " + "[" * 400, "levels deep"),
    "dashes": ("- " * 100_000, "levels deep"),
    "size": ("#" * 3_000_000, "over 2 MB"),
    "problems": ("".join(f"key{n}: 1\n" for n in range(100)), "more problems"),
    "a directive": ("%YAML 1.9\n---\na: b", "not valid YAML"),
    "an escape": ('a: "\\U99999999"', "not valid YAML"),
    "a key": ("? [{a: b}]\n: c", "not valid YAML"),
    "a path": ('sites: {a: {data: "\\0"}}', "no path"),
    "a home": ("sites: {a: {data: ~nobody-at-all/a.csv}}", "no path"),
}


@pytest.mark.parametrize("bomb", YAML_BOMBS)
def test_a_yaml_bomb_is_refused_cheaply(bomb):
    text, message = YAML_BOMBS[bomb]
    Path("file.yaml").write_text(text)
    with cheaply(), pytest.raises(Refusal, match=message):
        open_study(Path("file.yaml"))


def test_aliases_still_spare_repetition():
    Path("file.yaml").write_text("sites: [a]\ncolumns: {x: &answer {values: [no, yes]}, y: *answer}")
    assert load_study([Path("file.yaml")], Overrides()).columns["y"].values == ("no", "yes")


BINS = {"edges": (0, 1, 11, 21), "weights": (1, 3, 1), "cuts": (0, 1, 3)}
ENCODING = Encoding(
    columns=(
        FreshIds(name="id"),
        CategoryCoding(name="a", labels=("x", "y")),
        CategoryCoding(name="b", labels=("x", "y")),
        QuantityCoding(name="came", scale=DateScale(), **BINS),
        GapCoding(
            name="left",
            starts=("came",),
            scale=DateScale(),
            gaps=QuantityCoding(name="gap", scale=NumberScale(), **BINS),
            bounds=(0, 30),
        ),
        QuantityCoding(name="dose", scale=NumberScale(), **BINS),
    ),
    rules=(
        AtLeast(column="left", at_least="came"),
        AllowedPairs(columns=("a", "b"), allowed=(("x", "x"), ("y", "y"))),
        MissingUnless(column="dose", missing_unless={"a": ("x",)}),
    ),
)


def generators(encoding):
    even = [np.full((1, size), 1 / size) for size in encoding.sizes]
    network = Architecture(layout=Layout(encoding=encoding, shares=tuple(np.hstack(even)[0])), latent=2, hidden=(2,))
    return {
        "mixture": Mixture(np.ones(1), even),
        "chain": Chain([Link(place, Tree.root(), chances) for place, chances in enumerate(even)]),
        "pool": Pool(np.zeros((3, len(even)), np.int16)),
        "decoders": Decoders.one(network, np.full_like(vector_of(Decoder(network)), 0.1)),
    }


def saved(kind="mixture", encoding=ENCODING):
    provenance = Provenance(method="test", epsilon=1, delta=1e-6, unit="one row", outside_guarantee=())
    save_model(Model(encoding, generators(encoding)[kind], provenance), Path("model"))
    return Path("model/model.json"), Path("model/arrays.npz")


def sample():
    assert len(fedsynth.load("model").sample(20, seed=0)) == 20


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@in_one_folder
@given(data=st.data())
def test_a_changed_manifest(data):
    manifest, _ = saved()
    manifest.write_text(json.dumps(data.draw(mutations(json.loads(manifest.read_text())))))
    works_or_is_refused(sample)


ARRAY_CHANGES = [
    *(lambda array, value=value: np.full(array.shape, value) for value in (np.nan, np.inf, -1, 0, 1e30, "x", 1j)),
    *(np.transpose, np.ravel, np.sum, lambda array: array[:0], lambda array: array[None], lambda array: array[..., 1:]),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@in_one_folder
@given(kind=st.sampled_from(["mixture", "chain", "pool", "decoders"]), data=st.data())
def test_changed_arrays(kind, data):
    _, path = saved(kind)
    if data.draw(st.booleans()):
        arrays = dict(np.load(path))
        name = data.draw(st.sampled_from(list(arrays)))
        np.savez(path, **arrays | {name: data.draw(st.sampled_from(ARRAY_CHANGES))(arrays[name])})
    else:
        path.write_bytes(data.draw(splices(path.read_bytes())))
    works_or_is_refused(sample)


@pytest.mark.parametrize(
    ("shape", "content", "compression", "message"),
    [
        ((10**12,), 8, zipfile.ZIP_DEFLATED, "damaged"),
        ((10**12, 0), 0, zipfile.ZIP_DEFLATED, "unpacks to more"),
        ((2**27 + 1,), 2**27 + 1, zipfile.ZIP_DEFLATED, "unpacks to more"),
        ((8,), 8, zipfile.ZIP_BZIP2, "damaged"),
    ],
)
def test_a_zip_bomb_or_a_huge_header_is_refused_cheaply(shape, content, compression, message):
    _, path = saved()
    npy.write_array_header_1_0(header := io.BytesIO(), {"descr": "|u1", "fortran_order": False, "shape": shape})
    with zipfile.ZipFile(path, "a", compression, compresslevel=1) as archive:
        archive.writestr("more.npy", header.getvalue() + bytes(content))
    with cheaply(), pytest.raises(Refusal, match=message):
        sample()


def test_a_manifest_nested_without_end_is_refused():
    saved()[0].write_text("[" * 100_000)
    with cheaply(), pytest.raises(Refusal, match="damaged"):
        sample()


def test_a_small_file_cannot_declare_a_huge_network():
    encoding = Encoding(columns=tuple(CategoryCoding(name=name, labels=("x",) * 4999) for name in "abcd"))
    _, path = saved("decoders", encoding)
    arrays = dict(np.load(path))
    huge = changed(json.loads(arrays["architecture"].tobytes()), ["layout", "conditions"], [0, 1, 2, 3])
    described = np.frombuffer(json.dumps(huge | {"residual": True}).encode(), np.uint8)
    np.savez(path, **arrays | {"architecture": described, "choices": np.ones((1, 20_000))})
    with pytest.raises(Refusal, match="damaged") as refused:
        sample()
    assert "a layer may have" in str(refused.value.__cause__)


def test_rules_that_would_take_years_to_try_are_refused():
    """Thirteen columns that must all differ, with twelve labels."""
    labels, names = tuple("abcdefghijkl"), [f"c{number}" for number in range(13)]
    rules = tuple(AllowedPairs(columns=pair, allowed=tuple(permutations(labels, 2))) for pair in combinations(names, 2))
    columns = tuple(CategoryCoding(name=name, labels=labels, required=True) for name in names)
    saved(encoding=Encoding(columns=columns, rules=rules))
    with pytest.raises(Refusal, match="No row that keeps all the rules"):
        sample()


def test_rules_that_would_fill_the_memory_are_refused():
    columns = tuple(CategoryCoding(name=name, labels=("x",) * 3999) for name in "abcd")
    saved(encoding=Encoding(columns=columns, rules=(AllowedPairs(columns=("a", "b"), allowed=(("x", "x"),)),) * 1000))
    with cheaply(), pytest.raises(Refusal, match="combinations of labels"):
        sample()


def test_a_ledger_that_is_no_database_is_refused_and_left_alone():
    Path("ledger.db").write_bytes(b"not a ledger" * 100)
    with pytest.raises(Refusal, match="Cannot use ledger"):
        Ledger(Path("ledger.db"))
    assert Path("ledger.db").read_bytes() == b"not a ledger" * 100
