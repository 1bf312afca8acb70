"""Studies and simulated tables for tests."""

import json
from contextlib import contextmanager

import numpy as np

from fedsynth.demo.hospitals import simulated_patients
from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.run import open_run
from fedsynth.methods.independent import Independent
from fedsynth.methods.method import Context
from fedsynth.models.model import Model, Provenance
from fedsynth.study.loading import Overrides
from fedsynth.study.sites import SiteSettings
from fedsynth.study.study import Terms
from fedsynth.tables.harmonising import harmonised
from fedsynth.tables.reading import read_source

PATIENT_COLUMNS = {
    "age": {"type": "integer", "min": 18, "max": 100, "required": True},
    "sex": {"type": "category", "values": ["female", "male"]},
    "diagnosis": {"type": "category", "values": ["angina", "arrhythmia", "heart attack", "heart failure"]},
    "cholesterol": {"type": "decimal", "min": 50, "max": 700, "decimals": 1},
    "icu_days": {"type": "integer", "min": 0, "max": 60},
}


def patients(rows, seed=0, columns=PATIENT_COLUMNS):
    return simulated_patients(np.random.default_rng(seed), rows, mean_age=65, smokers=0.25)[list(columns)]


def dealt(table, sites=3):
    return {f"site{k + 1}": table.iloc[k::sites] for k in range(sites)}


def write_study(folder, tables, sites=None, **study):
    """Write one CSV for each table and a study over them. `sites` adds keys to single sites."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    entries = {name: {"data": f"{name}.csv", **(sites or {}).get(name, {})} for name in tables}
    (folder / "study.yaml").write_text(json.dumps({"sites": entries, **study}, default=str))
    return folder / "study.yaml"


@contextmanager
def approved_run(study, out, resume=False):
    """Skips validation, which is slow to import and has its own tests."""
    with open_run([study], out, Overrides(), resume) as run:
        if not run.record.approved:
            run.approve(run.sites.ingest())
        yield run


def read(path, columns=None, **site):
    """A site's harmonised table, as lists of text."""
    settings = SiteSettings(data=path, **site)
    return harmonised(read_source(settings), settings, Terms(columns=columns or {}).columns).to_pydict()


def independent_model(run):
    encoding = discover_schema(run.federation).encoding
    generator = Independent().train(run.federation, encoding, Context(run.rng("test"), print))
    provenance = Provenance(method="independent", epsilon=1, delta=1e-6, unit="one row", outside_guarantee=())
    return Model(encoding, generator, provenance)
