"""What sites' ledgers hold back across machines: a second run at once, and a site that has forgotten."""

import shutil
import subprocess

import pytest
from network.lab import Lab, needs_namespaces
from studies import PATIENT_COLUMNS, dealt, patients

pytestmark = [needs_namespaces, pytest.mark.slow]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "lab")
    try:
        # Room for one run at epsilon 1, and not for two.
        lab.set_up(dealt(patients(9000)).values(), {"columns": PATIENT_COLUMNS, "wait_seconds": 60}, cap=1.2)
        yield lab
    finally:
        lab.close()


def test_two_runs_at_once_do_not_pass_the_cap(lab):
    # A home each, as two coordinators with the same kit would have, so that only the sites can hold them back.
    shutil.copytree(lab.coordinator.home, second := lab.coordinator.folder / "second-home")
    runs = [
        lab.coordinator.spawn("env", f"FEDSYNTH_HOME={home}", "fedsynth", "run", "study.yaml", "--out", f"out{number}")
        for number, home in enumerate([lab.coordinator.home, second])
    ]
    shown = [run.communicate(timeout=300)[0] for run in runs]
    refused = [text for run, text in zip(runs, shown, strict=True) if run.returncode]
    released = len(list(lab.coordinator.folder.glob("out*/privacy.json")))
    print(f"{released} released", *refused)
    # Each may reach a different site first, and then both are refused.
    assert released == 2 - len(refused) <= 1 and all("past its cap" in text for text in refused), shown
    for site in lab.sites.values():
        assert site.ledger().balance().committed.epsilon == pytest.approx(released)


def test_a_site_restored_from_an_old_backup_answers_no_more(lab, tmp_path):
    basel, out, backup = lab.sites["basel"], lab.coordinator.folder / "out", tmp_path / "backup"
    command, sums, stops = ("python", "-m", "network.stepping_coordinator", out, "study.yaml"), 0, []
    with lab.coordinator.spawn(*command, stdin=subprocess.PIPE, stderr=None) as run:
        for line in run.stdout:
            if line.startswith("EVENT stopped"):
                stops.append(line)
            elif line.startswith("EVENT round sum"):
                sums += 1
                if sums == 2:
                    shutil.copytree(basel.home, backup)
                    remembered = basel.ledger().balance().spent.epsilon
                elif sums == 5:
                    basel.stop()
                    shutil.copytree(backup, basel.home, dirs_exist_ok=True)
                    lab.start_site("basel")
            print("give up" if len(stops) == 2 else "go", file=run.stdin, flush=True)
    assert len(stops) == 2 and all("basel has forgotten" in stop for stop in stops), stops
    assert basel.ledger().balance().spent.epsilon == remembered and not out.exists()
