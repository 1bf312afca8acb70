"""What a site keeps, in a folder that its owner alone can read."""

import shutil
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock

from fedsynth.errors import Refusal
from fedsynth.home import home, private_folder, write_private
from fedsynth.privacy.ledger import Ledger


def _sites_root(simulated: bool) -> Path:
    return private_folder(home() / ("simulated-sites" if simulated else "sites"))


class SiteFolder:
    def __init__(self, name: str, simulated: bool = False, within: Path | None = None) -> None:
        """`within` is for a throwaway site, which is kept apart from all others and need not survive a crash."""
        self.name = name
        self.simulated = simulated
        self._durable = within is None
        self.path = private_folder((within or _sites_root(simulated)) / name)

    @classmethod
    def existing(cls) -> list["SiteFolder"]:
        return [
            cls(ledger.parent.name, simulated)
            for simulated in (False, True)
            for ledger in sorted(_sites_root(simulated).glob("*/ledger.db"))
        ]

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.path / "ledger.db", self._durable)

    @cached_property
    def identity(self) -> Ed25519PrivateKey:
        path = self.path / "identity.key"
        with FileLock(self.path / "identity.lock", mode=0o600):
            if not path.exists():
                write_private(path, Ed25519PrivateKey.generate().private_bytes_raw())
        return Ed25519PrivateKey.from_private_bytes(path.read_bytes())

    @property
    def public_identity(self) -> bytes:
        return self.identity.public_key().public_bytes_raw()

    def snapshot(self, run: str) -> Path:
        return private_folder(self.path / "snapshots") / run

    def delete_snapshot(self, run: str) -> None:
        if self.snapshot(run).exists():
            shutil.rmtree(self.snapshot(run))

    def results(self, run: str) -> Path:
        """Validation results and exact scores, which stay here."""
        return private_folder(private_folder(self.path / "results") / run)

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """An unexpected error may quote a cell, so it is kept here and a blank one is passed on."""
        try:
            yield
        except Refusal:
            raise
        except Exception:
            log = self.path / "last-error.txt"
            try:
                write_private(log, traceback.format_exc().encode())
            except OSError as error:
                raise Refusal(f"Site {self.name} cannot write to its disk: {error.strerror}.") from None
            raise Refusal(f"Site {self.name} failed unexpectedly. Its holder finds the cause in {log}.") from None
