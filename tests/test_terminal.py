"""What commands tell the person who typed them."""

import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from studies import patients
from typer.testing import CliRunner

from fedsynth.cli import sweep
from fedsynth.cli.app import app
from fedsynth.cli.run import show_verdicts
from fedsynth.errors import Refusal
from fedsynth.evaluation.verdict import Verdict
from fedsynth.site.scoring import SCORES


def outcome(name, **verdicts):
    results = {site: Path(name, site) for site in verdicts}
    for site, folder in results.items():
        folder.mkdir(parents=True)
        (folder / SCORES).write_text(json.dumps({"verdict": asdict(Verdict(verdicts[site], "Because."))}))
    return SimpleNamespace(out=Path(name), site_results=results)


def test_the_releases_that_must_not_be_sent_are_named_last(capsys):
    show_verdicts([outcome("first", leeds="pass", basel="fail"), outcome("second", leeds="pass")], by_name=True)
    assert capsys.readouterr().out.endswith("  leeds: pass. Because.\nDo not send first: it fails at basel.\n")


def test_a_networks_coordinator_is_told_to_ask_for_the_verdicts(capsys):
    show_verdicts([outcome("release")])
    assert "Ask for them before you send" in capsys.readouterr().out


@pytest.mark.parametrize(("epsilons", "warned"), [("0.5,1", False), ("1,2", True), ("off", True)])
def test_a_sweep_beyond_what_sites_approved_says_so_before_it_asks(monkeypatch, epsilons, warned):
    monkeypatch.setattr(sweep, "_show_cost", lambda variants: None)  # Needs a network's kit.
    Path("study.yaml").write_text("sites: [leeds, basel]\ncolumns: {age: }")
    shown = CliRunner().invoke(app, ["sweep", "study.yaml", "--method", "independent", "--epsilon", epsilons], "n\n")
    assert "Nothing was spent" in str(shown.exception)
    assert ("approved this study at epsilon 1 will refuse" in shown.output) == warned


@pytest.mark.parametrize("label", [[], ["--label", "sex"]])
def test_partition_suggests_augment_only_where_it_would_run(label):
    patients(200).to_csv("all.csv", index=False)
    shown = CliRunner().invoke(app, ["partition", "all.csv", *label], catch_exceptions=False)
    assert ("fedsynth augment" in shown.output) == bool(label)


def test_the_dashboard_refuses_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(Refusal, match="another --port"):
        CliRunner().invoke(app, ["ui", "--port", str(busy.getsockname()[1])], catch_exceptions=False)


@pytest.mark.slow
def test_the_dashboard_serves_quietly_and_stops_at_ctrl_c(home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("fedsynth"), "ui", "--port", str(port)]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **output) as dashboard:
        try:
            assert any("startup complete" in line for line in dashboard.stdout)
            assert httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
        finally:
            os.killpg(dashboard.pid, signal.SIGINT)
        assert dashboard.stdout.read() == ""
    assert dashboard.returncode == 0 and "GET /health" in (home / "dashboard.log").read_text()
