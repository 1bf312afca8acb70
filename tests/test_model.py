import datetime
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fedsynth
from fedsynth.models.mixture import Mixture
from fedsynth.models.model import BATCH_ROWS, Model, Provenance
from fedsynth.models.model_folder import save_model
from fedsynth.tables.categories import CategoryCoding
from fedsynth.tables.dates import DateScale
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.ids import FreshIds
from fedsynth.tables.numbers import NumberScale
from fedsynth.tables.quantities import QuantityCoding

ENCODING = Encoding(
    columns=(
        FreshIds(name="id"),
        CategoryCoding(name="ward", labels=("007", 'a, "b"', "never")),
        QuantityCoding(
            name="dose", scale=NumberScale(decimals=1), edges=(0, 1, 11, 21), weights=(1, 3, 1), cuts=(0, 1, 3)
        ),
        QuantityCoding(name="seen", scale=DateScale(), edges=(0, 10), weights=(1,), cuts=(0, 1)),
    )
)
CHANCES = [[[1, 0, 0, 0], [0, 1, 0, 0]], [[0.9, 0.1, 0], [0.1, 0.5, 0.4]], [[1, 0], [0.5, 0.5]]]


@pytest.fixture
def folder(tmp_path):
    mixture = Mixture(np.array([0.999, 0.001]), [np.array(column, float) for column in CHANCES])
    provenance = Provenance(method="test", epsilon=1, delta=1e-6, unit="one row", outside_guarantee=())
    save_model(Model(ENCODING, mixture, provenance), tmp_path / "model")
    return tmp_path / "model"


def test_equal_seeds_agree_and_others_differ(folder):
    model = fedsynth.load(folder)
    assert model.sample(500, seed=1).equals(fedsynth.load(folder.parent).sample(500, seed=1))
    assert not model.sample(500, seed=1).equals(model.sample(500, seed=2))
    assert not model.sample(500).equals(model.sample(500))


def test_a_rare_condition_gives_the_full_count_from_the_conditional_distribution(folder):
    made = fedsynth.load(folder).sample(20_000, where={"ward": 'a, "b"'}, seed=0)
    assert (made.ward == 'a, "b"').sum() == 20_000
    assert made.dose.isna().mean() == pytest.approx(0.4, abs=0.02)
    assert (made.dose == 0).mean() == pytest.approx(0.1, abs=0.02)
    assert made.dose.between(0.1, 1.0).mean() == pytest.approx(0.5 * 3 / 4, abs=0.02)


def test_conditions_on_numbers_dates_and_missing_hold_exactly(folder):
    model = fedsynth.load(folder)
    made = model.sample(20_000, where={"dose": 1.5, "seen": datetime.date(1970, 1, 3)}, seed=0)
    assert (made.dose == 1.5).all() and (made.seen == "1970-01-03").all()
    assert (made.ward != "007").mean() == pytest.approx(0.001 * 0.25 / (0.999 * 0.1 + 0.001 * 0.25), abs=0.002)
    assert (model.sample(50, where={"dose": None}).ward != "007").all()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"ward": "x"}, 'no label "x"'),
        ({"ward": "never"}, "never gives"),
        ({"ward": "007", "dose": None}, "never gives"),
        ({"dose": 99}, "from 0.0 to 2.0"),
        ({"dose": 0.55}, "precision"),
        ({"dose": "high"}, "cannot be"),
        ({"id": 1}, "cannot condition"),
    ],
)
def test_an_impossible_condition_says_why(folder, where, message):
    with pytest.raises(fedsynth.Refusal, match=message):
        fedsynth.load(folder).sample(5, where=where)


def test_ids_are_unique_across_batches(folder):
    assert fedsynth.load(folder).sample(BATCH_ROWS + 5).id.is_unique


def test_a_damaged_or_newer_model_is_refused(folder):
    np.savez(folder / "arrays.npz", weights=np.array([{"pickled": 1}]))
    with pytest.raises(fedsynth.Refusal, match="damaged"):
        fedsynth.load(folder)
    (folder / "model.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(fedsynth.Refusal, match="newer"):
        fedsynth.load(folder)


def test_the_sample_command_writes_once_and_loads_no_heavy_library(folder, tmp_path):
    heavy = "{'torch', 'prefect', 'mlflow', 'sdv'} & set(sys.modules)"
    code = f"import atexit, sys; atexit.register(lambda: print({heavy})); from fedsynth.cli.app import main; main()"
    command = [sys.executable, "-c", code, "sample", folder, "--rows", "40", "--out", "more.csv", "--where", "ward=007"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("set()\n")
    assert pd.read_csv("more.csv", dtype=str).ward.tolist() == ["007"] * 40

    written = (tmp_path / "more.csv").read_bytes()
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 1 and "never overwritten" in again.stderr
    assert (tmp_path / "more.csv").read_bytes() == written
