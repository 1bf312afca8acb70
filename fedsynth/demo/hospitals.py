"""Four simulated cardiac units, each exporting the same facts in its own way."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from fedsynth.home import private_folder, write_private
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.sites import SiteSettings

# Patients, their mean age, and the share who smoke.
CASE_MIX = {
    "north": (9000, 71, 0.15),
    "south": (7000, 62, 0.35),
    "east": (5000, 55, 0.25),
    "west": (3000, 77, 0.1),
}


def write_study(folder: Path) -> Path:
    """The same patients every time, so the simulated ledgers add up as real ones would."""
    path = private_folder(folder) / "study.yaml"
    write_private(path, files("fedsynth.pipelines").joinpath("demo.yaml").read_bytes())
    rng = np.random.default_rng(0)
    for name, site in load_study([path], Overrides()).sites.items():
        assert site.data, "every simulated hospital has a file"
        write_private(site.data, _as_exported(simulated_patients(rng, *CASE_MIX[name]), site))
    return path


def simulated_patients(rng: np.random.Generator, count: int, mean_age: float, smokers: float) -> pd.DataFrame:
    age = rng.normal(mean_age, 12, count).clip(18, 100).round()
    male = rng.random(count) < 0.62 - 0.004 * (age - 65)
    smoker = rng.random(count) < smokers * np.where(male, 1.2, 0.7)
    odds = {
        "angina": 0.3 + 0 * age,
        "arrhythmia": 0.02 * (age - 65),
        "heart attack": -0.5 + 1.2 * smoker + 0.4 * male,
        "heart failure": 0.07 * (age - 68),
    }
    diagnosis = np.array(list(odds))[(np.array(list(odds.values())) + rng.gumbel(size=(4, count))).argmax(0)]
    attack, failure = diagnosis == "heart attack", diagnosis == "heart failure"
    intensive = rng.random(count) < 0.05 + 0.5 * attack + 0.15 * failure
    risk = -2.2 + 0.03 * (age - 65) + 1.3 * failure + 0.9 * intensive + 0.5 * smoker
    cholesterol = rng.normal(190 + 35 * attack + 10 * smoker, 35).clip(80, 450).round(1)
    return pd.DataFrame(
        {
            "patient": 100_000 + rng.permutation(count),
            "age": age.astype(int),
            "sex": np.where(male, "male", "female"),
            "smoker": np.where(smoker, "yes", "no"),
            "admitted": np.datetime64("2022-01-01") + rng.integers(0, 4 * 365, count),
            "diagnosis": diagnosis,
            "ward": np.where(intensive, "intensive care", np.where(age > 80, "geriatrics", "cardiology")),
            "systolic": rng.normal(100 + 0.55 * age - 15 * failure, 14).clip(70, 230).round().astype(int),
            "cholesterol": np.where(rng.random(count) < 0.12, np.nan, cholesterol),
            "icu_days": intensive * rng.geometric(0.35, count),
            "readmitted": np.where(rng.logistic(size=count) < risk, "yes", "no"),
        }
    )


def _as_exported(patients: pd.DataFrame, site: SiteSettings) -> bytes:
    """Undo the mapping that the study declares for this site."""
    codes = {column: {ours: theirs for theirs, ours in pairs.items()} for column, pairs in site.recode.items()}
    exported = patients.replace(codes).rename(columns={ours: theirs for theirs, ours in site.rename.items()})
    return str(exported.to_csv(index=False, na_rep=next(iter(site.missing), ""))).encode()
