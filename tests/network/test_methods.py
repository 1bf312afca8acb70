"""Every federated method, briefly, across machines."""

import json

import numpy as np
import pandas as pd
import pytest
from network.lab import SITES, Lab, needs_namespaces
from pictures import IMAGES, bars, told_by_direction
from studies import PATIENT_COLUMNS, patients

from fedsynth.methods.catalogue import METHODS

pytestmark = [needs_namespaces, pytest.mark.slow]

FEDERATED = [name for name in METHODS if not name.startswith("sdv-")]
HELD = dict(zip(SITES, (["age", "sex"], ["diagnosis"], ["cholesterol", "icu_days"]), strict=True))
SHORT = {
    "genetic": {"generations": 3},
    "gtv": {"steps": 5},
    "moments": {},
    "independent": {},
    "cart": {},
    "bayes-net": {},
}
RUN_EACH = """
import json, sys
from pathlib import Path
from fedsynth.tasks.orchestration import prefect_server
with prefect_server():
    from fedsynth.flows.synthesis import synthesise
    for name in sys.argv[1:]:
        synthesise([Path(f"{name}.yaml")], Path(name))
"""


def study_for(name):
    study = {
        "name": "rows",
        "sites": SITES,
        "columns": PATIENT_COLUMNS,
        "privacy": {"epsilon": "off", "person": "patient"},
    }
    vertical = {"name": "columns", "vertical": HELD} if name == "gtv" else {}
    return study | vertical | {"method": {"name": name, **SHORT.get(name, {"rounds": 2})}, "rows": 500}


def test_every_method_runs_across_machines(tmp_path):
    lab, table = Lab(tmp_path), patients(1500, columns=["patient", *PATIENT_COLUMNS])
    try:
        lab.set_up([table] * 3, study_for("moments"), cap="off")
        for name in FEDERATED:
            for machine in lab.machines.values():
                (machine.folder / f"{name}.yaml").write_text(json.dumps(study_for(name)))
        for site in lab.sites.values():
            file = site.folder / "site.yaml"
            allowed = file.read_text().replace("[moments, independent]", json.dumps(FEDERATED))
            file.write_text(f"{allowed}matching_secret: agreed-without-the-coordinator\n")
            site.run("fedsynth", "site", "approve", "gtv.yaml")
        lab.coordinator.run("python", "-c", RUN_EACH, *FEDERATED)
    finally:
        lab.close()
    for name in FEDERATED:
        made = pd.read_csv(lab.coordinator.folder / name / "synthetic.csv")
        assert len(made) == 500 and made.age.nunique() > 20 and made.diagnosis.nunique() == 4, name
        # After two rounds, a GAN's numbers are still anywhere within their modes.
        assert name.endswith(("-gan", "-tgan")) or made.age.mean() == pytest.approx(65, abs=8), name


def test_images_and_classifiers_run_across_machines(tmp_path):
    lab, study = Lab(tmp_path), {"name": "bars", "sites": SITES, "images": IMAGES, "augmentation": {"rounds": 2}}
    try:
        lab.set_up([patients(100)] * 3, {"columns": PATIENT_COLUMNS, "privacy": {"unit": "row"}})
        for seed, machine in enumerate(lab.machines.values()):
            (machine.folder / "bars.yaml").write_text(json.dumps(study | {"privacy": {"epsilon": 5}}))
            np.savez(machine.folder / "bars.npz", **dict(zip("xy", bars(1000, seed), strict=True)))
        for site in lab.sites.values():
            file = site.folder / "site.yaml"
            file.write_text(file.read_text().replace("patients.csv", "bars.npz"))
            site.run("fedsynth", "site", "approve", "bars.yaml")
        # So many that the message to the sites is over 4 MB.
        (lab.coordinator.folder / "bars.yaml").write_text(
            json.dumps(study | {"privacy": {"epsilon": 5}, "rows": 30_000})
        )
        lab.coordinator.run("fedsynth", "augment", "bars.yaml", "--out", "out")
    finally:
        lab.close()
    made = np.load(lab.coordinator.folder / "out" / "synthetic.npz")
    assert (told_by_direction(made["x"]) == made["y"]).mean() > 0.9
    assert "pre-trained" in (lab.coordinator.folder / "out" / "curves.csv").read_text()
