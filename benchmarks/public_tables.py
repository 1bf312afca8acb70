"""The public tables, and where each lies in the data folder."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

HEART_COLUMNS = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"


@dataclass(frozen=True)
class PublicTable:
    files: str
    target: str
    separator: str = ","
    names: str | None = None
    missing: str = "?"
    dropped: tuple[str, ...] = ()

    def read(self, data: Path) -> pd.DataFrame:
        paths = sorted(data.glob(self.files))
        if not paths:
            raise SystemExit(f"There is no {self.files} in {data}. docs/benchmarks.md says where to get it.")
        names = self.names and self.names.split(",")
        options = {"sep": self.separator, "names": names, "keep_default_na": False, "na_values": ["", self.missing]}
        table = pd.concat([pd.read_csv(path, dtype=str, **options) for path in paths], ignore_index=True)
        table = table.drop(columns=list(self.dropped))
        # One hospital of the heart data writes 1.0 for 1.
        return table.replace(r"\.0$", "", regex=True) if names else table


TABLES = {
    "adult": PublicTable("adult.csv.gz", "income"),
    "bank": PublicTable("bank/bank-full.csv.gz", "y", separator=";"),
    "magic": PublicTable("magic/magic04.data", "class"),
    "heart": PublicTable("heart/processed.*.data", "num", names=HEART_COLUMNS),
    "diabetes130": PublicTable(
        "diabetes130/diabetic_data.csv.gz", "readmitted", dropped=("encounter_id", "patient_nbr")
    ),
    "ist": PublicTable("ist/ist.csv.gz", "OCCODE"),
    # The method was developed without these three.
    "nist_acs": PublicTable("nist_acs/national2019.csv", "OWN_RENT", missing="N"),
    "sd2011": PublicTable("sd2011/sd2011.csv", "smoke"),
    "sepsis": PublicTable("sepsis/primary_cohort.csv", "hospital_outcome_1alive_0dead"),
}
