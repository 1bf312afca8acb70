"""`fedsynth evaluate`, on other tools' tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from compared import COLUMNS, with_copies
from studies import patients
from typer.testing import CliRunner

from fedsynth.cli.app import app
from fedsynth.errors import Refusal

REAL, HELD_OUT, FRESH = (patients(rows, rows, ["patient", "admitted", *COLUMNS]) for rows in (800, 200, 900))


def evaluate(synthetic, *options, real=REAL):
    for name, table in (("real", real), ("made", synthetic), ("held", HELD_OUT)):
        table.to_csv(f"{name}.csv", index=False)
    return CliRunner().invoke(app, ["evaluate", "real.csv", "made.csv", *options], catch_exceptions=False)


def test_a_fresh_sample_passes_and_its_page_is_private():
    result = evaluate(
        FRESH[FRESH.columns[::-1]], "--holdout", "held.csv", "--target", "readmitted", "--keys", "age,sex"
    )
    assert result.exit_code == 0 and "Disclosure risk: pass" in result.output and "Prediction, AUROC" in result.output
    page = Path("fedsynth-evaluation.html")
    assert "no formal guarantee" in page.read_text() and page.stat().st_mode & 0o077 == 0


def test_without_a_holdout_copies_fail_and_a_fresh_sample_is_undecided():
    leaking, fresh = evaluate(with_copies(FRESH, REAL, np.random.default_rng(0), jitter=0.02)), evaluate(FRESH)
    assert (leaking.exit_code, fresh.exit_code) == (3, 0)
    assert "Disclosure risk: undecided" in fresh.output and "--holdout" in fresh.output
    assert Path("fedsynth-evaluation-2.html").exists()


def test_real_identifiers_on_fresh_rows_fail():
    addresses = pd.Series([f"person{number}@example.org" for number in range(900)])
    result = evaluate(FRESH.assign(contact=addresses[::-1].to_numpy()), real=REAL.assign(contact=addresses))
    assert result.exit_code == 3 and 'repeats real ids, names or texts in "contact"' in result.output


@pytest.mark.parametrize(
    ("synthetic", "options", "message"),
    [
        (FRESH.add_suffix("_x"), [], "share no column"),
        (FRESH, ["--target", "bmi"], '"bmi" is not a column of both'),
        (FRESH, ["--keys", "age", "--sensitive", "age"], "both `keys` and `sensitive`"),
        (FRESH, ["--person", "who"], 'no column "who"'),
        (FRESH, ["--holdout", "real.csv"], "also in real.csv"),
        (FRESH, ["--out", "real.csv"], "never overwritten"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(synthetic, options, message):
    with pytest.raises(Refusal, match=message):
        evaluate(synthetic, *options)
    assert not list(Path().glob("*.html"))
