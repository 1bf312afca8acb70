"""A coordinator and three sites, each in a network namespace of its own with no route outside."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from fedsynth.privacy.ledger import Ledger

SITES = ["leeds", "basel", "oslo"]
HUB_ADDRESS = "192.0.2.1"  # On the coordinator's own loopback, and reachable from these namespaces alone.

needs_namespaces = pytest.mark.skipif(
    not (sys.platform == "linux" and os.geteuid() == 0 and shutil.which("ip")),
    reason="network namespaces need Linux, root and iproute2",
)


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


class Machine:
    def __init__(self, folder, namespace):
        self.folder, self.namespace, self.home = folder, namespace, folder / "home"
        self.service = None
        folder.mkdir(parents=True)
        subprocess.run(["ip", "netns", "add", namespace], check=True)
        self.ip("link set lo up")

    def ip(self, arguments):
        subprocess.run(["ip", "-n", self.namespace, *arguments.split()], check=True)

    def spawn(self, *command, **options):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
        environment |= {"FEDSYNTH_HOME": str(self.home), "PYTHONPATH": str(Path(__file__).parents[1])}
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        command = ["ip", "netns", "exec", self.namespace, *map(str, command)]
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        return subprocess.Popen(command, cwd=self.folder, env=environment, text=True, **options)

    def run(self, *command, succeeds=True):
        with self.spawn(*command) as process:
            output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def start(self, *command):
        with (self.folder / "service.log").open("w") as log:
            self.service = self.spawn(*command, stdout=log)

    def ledger(self):
        return Ledger(next(self.home.glob("sites/*/ledger.db")))

    def log(self):
        return (self.folder / "service.log").read_text()

    def stop(self, how=signal.SIGKILL):
        if self.service:
            self.service.send_signal(how)
            self.service.wait(30)


class Lab:
    def __init__(self, folder):
        self._relays = []
        prefix = f"fedsynth-{secrets.token_hex(4)}"
        self.machines = {name: Machine(folder / name, f"{prefix}-{name}") for name in ["coordinator", *SITES]}
        self.coordinator, self.sites = self.machines["coordinator"], {name: self.machines[name] for name in SITES}
        self.coordinator.ip(f"address add {HUB_ADDRESS}/32 dev lo")
        for number, (name, site) in enumerate(self.sites.items(), start=1):
            self.coordinator.ip(f"link add {name} type veth peer name uplink netns {site.namespace}")
            for machine, device, end in ((self.coordinator, name, 1), (site, "uplink", 2)):
                machine.ip(f"address add 192.0.2.{4 * number + end}/30 dev {device}")
                machine.ip(f"link set {device} up")
            site.ip(f"route add {HUB_ADDRESS}/32 via 192.0.2.{4 * number + 1}")

    def set_up(self, tables, study, cap=1000):
        """The steps of docs/network.md."""
        for (name, site), table in zip(self.sites.items(), tables, strict=True):
            site.run("fedsynth", "site", "init", name)
            table.to_csv(site.folder / "patients.csv", index=False)
            with (site.folder / "site.yaml").open("a") as file:
                file.write(f"budget: {{epsilon: {cap}}}\n")
        cards = [site.folder / f"{name}.card" for name, site in self.sites.items()]
        self.coordinator.run("fedsynth", "network", "init", *cards, "--host", HUB_ADDRESS)
        self.start_hub()
        for machine in self.machines.values():
            (machine.folder / "study.yaml").write_text(json.dumps({"sites": SITES, **study}))
        for name, site in self.sites.items():
            shutil.copytree(self.coordinator.folder / "kits" / name, site.folder / "kit")
            site.run("fedsynth", "site", "approve", "study.yaml", "--yes")
            self.start_site(name)

    def start_hub(self):
        self.coordinator.start("fedsynth", "network", "start", "--listen", "0.0.0.0")
        until(lambda: "Listening" in self.coordinator.log())

    def start_site(self, name):
        self.sites[name].start("fedsynth", "site", "start")
        until(lambda: "Joined" in self.sites[name].log())

    def slow_down(self, seconds):
        """Delay every link in both directions, with a relay, since not every kernel has netem."""
        for number, (name, site) in enumerate(self.sites.items(), start=1):
            site.stop(signal.SIGTERM)
            site.ip(f"address add {HUB_ADDRESS}/32 dev lo")
            relay = ("python", "-m", "network.slow_link", HUB_ADDRESS, f"192.0.2.{4 * number + 1}", seconds)
            self._relays.append(site.spawn(*relay, stdout=subprocess.DEVNULL))
            self.start_site(name)

    def bytes_sent(self, name):
        return int(self.sites[name].run("cat", "/sys/class/net/uplink/statistics/tx_bytes"))

    def close(self):
        for relay in self._relays:
            relay.kill()
        for machine in self.machines.values():
            machine.stop()
            subprocess.run(["ip", "netns", "delete", machine.namespace], check=True)
