"""A coordinator and three sites as separate processes, over the real NVFlare."""

import json
import shutil
import signal
import subprocess
import time

import pandas as pd
import pytest
from network.lab import HUB_ADDRESS, SITES, Lab, needs_namespaces, until
from studies import PATIENT_COLUMNS, dealt, patients

pytestmark = needs_namespaces

MARKER = "Zqx-marker-disease"
STUDY = {"name": "cardiac", "columns": PATIENT_COLUMNS | {"diagnosis": "category"}, "wait_seconds": 60}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    table = patients(15_000).assign(private_column=MARKER)
    table.loc[0, "diagnosis"] = MARKER
    lab = Lab(tmp_path_factory.mktemp("lab"))
    try:
        lab.set_up(dealt(table).values(), STUDY, cap=2)
        yield lab
    finally:
        lab.close()


def test_a_whole_run_crosses_the_network_and_the_marker_does_not(lab):
    shown = lab.coordinator.run("fedsynth", "run", "study.yaml", "--out", "release")
    made = pd.read_csv(lab.coordinator.folder / "release" / "synthetic.csv")
    assert len(made) == pytest.approx(15_000, rel=0.05) and made.age.mean() == pytest.approx(65, abs=1.5)
    assert made.age[made.diagnosis == "heart failure"].mean() > made.age[made.diagnosis == "angina"].mean() + 3

    at_coordinator = [path.read_bytes() for path in lab.coordinator.folder.rglob("*") if path.is_file()]
    assert not any(text.encode() in content for content in at_coordinator for text in (MARKER, "private_column"))
    assert MARKER not in shown and not (lab.coordinator.home / "sites").exists()
    for site in lab.sites.values():
        assert site.ledger().balance().committed.epsilon == 1 and not list(site.home.rglob("*.arrow"))
    assert "masked, noisy numbers" in lab.sites["oslo"].run("fedsynth", "site", "log")


SEND_20_MB = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
from pathlib import Path
from fedsynth.federation.sites import connected
from fedsynth.study.loading import Overrides, load_study
with connected(load_study([Path("study.yaml")], Overrides())) as sites:
    try:
        for _ in range(2):
            print(*sites.exchange(bytes(20_000_000)).values(), flush=True)
            input()
    finally:
        sites.exchange(b"tidy up")
"""


def test_a_large_message_arrives_and_ctrl_c_does_not_wait_for_its_answer(lab):
    with lab.coordinator.spawn("python", "-c", SEND_20_MB, stdin=subprocess.PIPE) as coordinator:
        assert coordinator.stdout.readline().count("The request is malformed") == 3
        lab.sites["oslo"].service.send_signal(signal.SIGSTOP)
        try:
            print(file=coordinator.stdin, flush=True)
            time.sleep(2)
            coordinator.send_signal(signal.SIGINT)
            # The request would wait for 400 seconds, and tidying up for 60.
            assert "KeyboardInterrupt" in coordinator.communicate(timeout=45)[0]
        finally:
            coordinator.kill()
            lab.sites["oslo"].service.send_signal(signal.SIGCONT)


def test_sites_dial_one_port_and_listen_on_none(lab):
    for site in lab.sites.values():
        (connection,) = site.run("ss", "--no-header", "--all", "--numeric", "--tcp", "--udp").splitlines()
        assert connection.split()[1::4] == ["ESTAB", f"{HUB_ADDRESS}:8002"]


def test_a_coordinator_that_breaks_the_rules_gets_nothing_it_can_read(lab):
    got = json.loads(lab.coordinator.run("python", "-m", "network.wayward_coordinator"))
    assert (got.pop("readable when asked alike"), got.pop("readable when asked differently") < 0.01) == (1, True)
    reasons = {
        "a smaller roster": "not approved",
        "fewer colluding sites": "not approved",
        "a larger epsilon": "not approved",
        "no privacy": "not approved",
        "a swapped key": "not signed by that site",
        "a dropped key": "not those of this site's roster",
        "a sum without keys": "does not hold the keys",
        "exact metadata": "does not share exact",
        "more than was reserved": "more than the run reserved",
        "another question under a used number": "asked before",
        "past the cap": "past its cap",
    }
    assert got.keys() == reasons.keys()
    for attempt, replies in got.items():
        assert [reasons[attempt] in replies[site] for site in SITES] == [True] * 3, attempt


def test_a_foreign_certificate_or_another_sites_cannot_join(lab, tmp_path):
    oslo, kit = lab.sites["oslo"], lab.sites["oslo"].folder / "kit"
    foreign = oslo.folder / "foreign"
    oslo.run("env", f"FEDSYNTH_HOME={tmp_path}", "fedsynth", "network", "init", "oslo.card", "--out", foreign)

    def take_certificate_from(source):
        oslo.stop()
        for name in ("client.crt", "client.key"):
            shutil.copy(source / name, kit)

    try:
        take_certificate_from(foreign / "oslo")
        # The site trusts both authorities, so it is the hub that turns it away.
        (kit / "rootCA.pem").write_text((foreign / "oslo/rootCA.pem").read_text() + (kit / "rootCA.pem").read_text())
        oslo.start("fedsynth", "site", "start")
        until(lambda: "Dialling" in oslo.log())
        time.sleep(4)
        assert oslo.service.poll() is None and "Joined" not in oslo.log()

        shutil.copy(lab.sites["leeds"].folder / "kit" / "rootCA.pem", kit)
        take_certificate_from(lab.sites["leeds"].folder / "kit")
        assert "another site's" in oslo.run("fedsynth", "site", "start", succeeds=False)
        assert lab.coordinator.log().count("oslo joined") == 1
    finally:
        oslo.stop()
        shutil.copytree(lab.coordinator.folder / "kits" / "oslo", kit, dirs_exist_ok=True)
        lab.start_site("oslo")


def test_a_sweep_states_its_cost_and_asks(lab):
    shown = lab.coordinator.run("timeout", "60", "fedsynth", "sweep", "study.yaml", succeeds=False)
    assert "Together they cost: epsilon 1" in shown and "Nothing was spent" in shown
