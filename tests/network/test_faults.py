"""Each fault, at every round of one run. Nothing is lost, and nothing is spent twice."""

import json
import random
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress

import numpy as np
import pandas as pd
import pytest
from network.lab import SITES, Lab, needs_namespaces
from studies import PATIENT_COLUMNS, dealt, patients

from fedsynth.privacy.accounting import ORDERS, Cost

pytestmark = [needs_namespaces, pytest.mark.slow]

STUDY = {"columns": PATIENT_COLUMNS | {"diagnosis": "category"}, "evaluation": {"target": "sex"}, "wait_seconds": 6}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    small_disks = [lab.sites["oslo"].home, lab.coordinator.home / "runs"]
    try:
        for disk in small_disks:
            disk.mkdir(parents=True)
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
        lab.set_up(dealt(patients(9000)).values(), STUDY)
        yield lab
    finally:
        lab.close()
        subprocess.run(["umount", *small_disks], check=True)


class Fault:
    """`strike` comes just before a round, and `repair` once the run has stopped or gone on."""

    order, times, names = "go", 1, None

    def __init__(self, lab):
        self.lab = lab

    def strike(self, count): ...

    def while_in_flight(self): ...

    def repair(self): ...


class CoordinatorKilled(Fault):
    times = 2

    def strike(self, count):
        self.order = ["die before", "die after"][count]


class SiteKilled(Fault):
    names = "basel"

    def while_in_flight(self):
        time.sleep(random.uniform(0, 0.03))
        self.lab.sites["basel"].stop()
        self.lab.start_site("basel")


class HubKilled(Fault):
    def while_in_flight(self):
        self.lab.coordinator.stop()
        self.lab.start_hub()


class LinkCut(Fault):
    names = "leeds"

    def strike(self, count):
        self.lab.coordinator.ip("link set leeds down")

    def repair(self):
        self.lab.coordinator.ip("link set leeds up")


class SiteDiskFull(Fault):
    names = "oslo"

    @property
    def filler(self):
        return self.lab.sites["oslo"].home / "filler"

    def strike(self, count):
        with suppress(OSError):
            self.filler.write_bytes(bytes(2**26))

    def repair(self):
        self.filler.unlink(missing_ok=True)


class CoordinatorDiskFull(SiteDiskFull):
    names = None

    @property
    def filler(self):
        return self.lab.coordinator.home / "runs" / "filler"


def charges(site):
    with closing(sqlite3.connect(next(site.home.glob("sites/*/ledger.db")))) as db:
        return db.execute("SELECT run, sequence, part, curve FROM charges").fetchall()


def struck_at_every_round(fault, study):
    """Returns the release's statement, its table, and the rounds struck."""
    lab, name = fault.lab, type(fault).__name__
    out, struck, stops = lab.coordinator.folder / f"{name}-{study}", Counter(), 0
    command = ("python", "-m", "network.stepping_coordinator", out, f"{study}.yaml")
    with lab.coordinator.spawn(*command, stdin=subprocess.PIPE, stderr=None) as run:
        for line in run.stdout:
            event = line.removeprefix("EVENT ").strip()
            assert not out.exists() or len(list(out.iterdir())) == 4, "a half-written release"
            fault.repair()
            strikes = event.startswith("round") and struck[event] < fault.times
            if strikes:
                fault.strike(struck[event])
                struck[event] += 1
            elif event.startswith("stopped"):
                stops += 1
                assert not fault.names or fault.names in event, event
            print(fault.order if strikes else "go", file=run.stdin, flush=True)
            if strikes:
                fault.while_in_flight()
    fault.repair()
    print(f"{name}: struck {struck.total()} times in {len(struck)} rounds; the run stopped {stops} times")
    assert run.returncode == 0
    return json.loads((out / "privacy.json").read_text()), pd.read_csv(out / "synthetic.csv"), struck


@pytest.mark.parametrize("kind", [CoordinatorKilled, SiteKilled, HubKilled, LinkCut, SiteDiskFull, CoordinatorDiskFull])
def test_a_fault_at_every_round_costs_nothing(lab, kind):
    before = {name: charges(site) for name, site in lab.sites.items()}
    statement, made, struck = struck_at_every_round(kind(lab), "study")
    assert len(struck) >= 14
    assert len(made) == pytest.approx(9000, rel=0.1) and made.age.mean() == pytest.approx(65, abs=2)
    for name, site in lab.sites.items():
        new = [charge for charge in charges(site) if charge not in before[name]]
        assert {run for run, *_ in new} == {statement["run"]}
        costs = Counter()
        for _, _, part, curve in new:
            costs[part] += np.frombuffer(curve)[0] / ORDERS[0]
        whole = statement["spend_by_stage"]["evaluate"]["rho"]
        assert dict(costs) == pytest.approx({"training": whole, "holdout": whole}, rel=1e-6)
        balance = site.ledger().balance()
        assert balance.committed == balance.spent and not list(site.home.rglob("*.arrow"))


@pytest.mark.parametrize("kind", [CoordinatorKilled, SiteKilled, SiteDiskFull])
def test_a_fault_at_every_round_of_training_costs_nothing(lab, kind):
    study = {"sites": SITES, "name": "gan", "columns": PATIENT_COLUMNS, "method": {"name": "dpgan", "rounds": 3}}
    for machine in lab.machines.values():
        (machine.folder / "gan.yaml").write_text(json.dumps(study | {"evaluation": {"holdout": 0}, "wait_seconds": 6}))
    for site in lab.sites.values():
        file = site.folder / "site.yaml"
        file.write_text(file.read_text().replace("[moments, independent]", "[moments, dpgan]"))
        site.run("fedsynth", "site", "approve", "gan.yaml", "--yes")

    statement, made, _ = struck_at_every_round(kind(lab), "gan")
    assert len(made) == pytest.approx(9000, rel=0.1)
    for site in lab.sites.values():
        entries = [entry for entry in site.ledger().entries() if entry.run == statement["run"]]
        spent = sum((entry.cost for entry in entries), Cost())
        assert entries[-1].rounds == 3 and 0.9 < spent.epsilon(conversion_delta=1e-6) <= 1
