"""Faults that users of other synthesizers report, on one table that goes from a file to a file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import dealt, independent_model

from fedsynth.tables.writing import write_table

ROWS = 10_000


def test_what_other_synthesizers_get_wrong_comes_back_right(start_run):
    rng = np.random.default_rng(0)

    def sometimes(values, share):
        return pd.Series(values, range(ROWS)).where(rng.random(ROWS) < share)

    real = pd.DataFrame(
        {
            "ward": rng.choice(["007", "042", "310"], ROWS),
            "region": sometimes(rng.choice(["NA", "EU"], ROWS), 0.7),
            "weight": sometimes(rng.normal(70, 5, ROWS).round(1), 0.7).astype(object).fillna("not weighed"),
            "visits": sometimes(rng.choice(4, ROWS, p=[0.85, 0.05, 0.05, 0.05]), 0.9),
            "lab": sometimes(rng.integers(1, 9, ROWS), 0.05),
            "flag": rng.choice(["yes", "no"], ROWS),
            "diagnosis": np.where(np.arange(ROWS) < ROWS / 100, "rare", "common"),
            "clinic day": ["10661014", *rng.choice(["20200302", "20200309"], ROWS - 1)],
            "ratio": rng.choice([1 / 3, 2 / 7], ROWS),
            "died": None,
            "reason": None,
            **{f"code{n}": rng.integers(0, 50, ROWS) for n in range(3)},
        }
    )
    columns = {
        "flag": {"values": ["no", "yes"], "required": True},
        "clinic day": {"type": "date", "min": "2020-03-01", "max": "2020-03-30"},
        "ratio": {"type": "decimal", "min": 0, "max": 1, "decimals": 3},
        "died": {"type": "date", "min": "2020-01-01", "max": "2020-12-31"},
        "reason": "category",
        **{f"code{n}": {"values": list(map(str, range(50)))} for n in range(3)},
    }
    tables = dealt(real)
    sites = {name: {"recode": {"weight": {"not weighed": ""}}} for name in tables}
    run = start_run(tables, sites=sites, columns=columns, privacy={"epsilon": 100})
    write_table(independent_model(run).batches(4 * ROWS, seed=0), Path("out.csv"))
    made = pd.read_csv("out.csv", dtype=str, keep_default_na=False)

    def share(name, *texts):
        return made[name].isin(texts).mean()

    assert share("ward", "007", "042", "310") > 0.99
    assert (share("region", "NA"), share("region", "")) == pytest.approx((0.35, 0.3), abs=0.03)
    assert made.weight.str.fullmatch(r"(\d+\.\d)?").all()
    assert ((made.weight == "") & (made.region == "")).mean() == pytest.approx(0.09, abs=0.02)
    assert share("visits", "0", "1", "2", "3", "") > 0.99
    assert (share("visits", "0"), share("visits", "3")) == pytest.approx((0.765, 0.045), abs=0.02)
    assert share("lab", "") == pytest.approx(0.95, abs=0.01)
    assert share("flag", "yes", "no") == 1
    assert share("diagnosis", "rare") == pytest.approx(0.01, abs=0.004)
    assert share("clinic day", "2020-03-02", "2020-03-09") > 0.98
    assert made.ratio.str.fullmatch(r"([01]\.\d{3})?").all() and share("ratio", "0.333", "0.286") > 0.9
    assert min(share("died", ""), share("reason", "")) > 0.98
    assert all(made[f"code{n}"].replace("", None).nunique() == 50 for n in range(3))


def test_labels_in_other_letter_case_are_discovered_as_one(start_run):
    table = pd.DataFrame({"ward": ["Cardiology", "Geriatrics"] * 500})
    run = start_run({"a": table, "b": table.map(str.upper)}, privacy={"epsilon": 10})
    made = independent_model(run).sample(5000, seed=0).ward
    assert made.value_counts(normalize=True)[["Cardiology", "Geriatrics"]].tolist() == pytest.approx(
        [0.5] * 2, abs=0.05
    )
