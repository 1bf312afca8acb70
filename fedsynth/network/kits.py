"""What each machine needs to join: certificates, the hub's address and the roster."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from fedsynth.errors import Refusal
from fedsynth.home import home, private_folder, write_private
from fedsynth.study.record import Record
from fedsynth.study.settings_file import validated
from fedsynth.study.sites import RemoteSiteName

R = TypeVar("R", bound=Record)
PublicKey = Annotated[bytes, Field(min_length=32, max_length=32)]

HUB, COORDINATOR = "server", "coordinator"
VALID_DAYS = 5 * 365


def certified_name(site: str) -> str:
    return f"site-{site}"


def fingerprint(roster: Mapping[str, bytes]) -> str:
    """128 bits of a hash of names and keys, in groups that can be read out."""
    digits = hashlib.sha256(json.dumps(sorted((name, key.hex()) for name, key in roster.items())).encode()).hexdigest()
    return " ".join(digits[start : start + 4] for start in range(0, 32, 4))


class Card(Record):
    """A site's public identity. The site makes the key itself, or the coordinator could take its masks off."""

    name: RemoteSiteName
    identity: PublicKey


def _bare_host(host: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9.-]+", host):
        raise ValueError("must be a name or an IPv4 address, with no scheme or port, such as hub.example.org")
    return host


class Network(Record):
    host: Annotated[str, StringConstraints(max_length=253), AfterValidator(_bare_host)]
    port: Annotated[int, Field(ge=1, le=65535)]
    roster: dict[RemoteSiteName, PublicKey]


@dataclass(frozen=True)
class Kit:
    folder: Path
    network: Network

    @classmethod
    def open(cls, folder: Path, remedy: str) -> "Kit":
        if not folder.is_dir():
            raise Refusal(f"There is no kit in {folder}. {remedy}")
        return cls(folder, _read(Network, folder / "network.json"))

    @classmethod
    def of_coordinator(cls) -> "Kit":
        return cls.open(home() / "network", "Run `fedsynth network init` first.")

    def roster_of(self, sites: Sequence[str]) -> dict[str, bytes]:
        roster = self.network.roster
        if strangers := [site for site in sites if site not in roster]:
            raise Refusal(f"The network has no site {', '.join(strangers)}. Its sites are {', '.join(roster)}.")
        return {site: roster[site] for site in sites}


def _read(record: type[R], path: Path) -> R:
    try:
        return record.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise Refusal(f"{path} is missing or damaged. Ask for that file again.") from None


def provision(cards: Sequence[Path], host: str, port: int, out: Path) -> Network:
    """Write a kit for each site to `out`, and keep the coordinator's. The authority's key is not kept."""
    from nvflare.lighter.utils import Identity, generate_cert, generate_keys, serialize_cert, serialize_pri_key

    roster = {card.name: card.identity for card in (_read(Card, path) for path in cards)}
    if min(len({name.casefold() for name in roster}), len(set(roster.values()))) < len(cards):
        raise Refusal("Two cards have the same name or key. Give each site's card once.")
    network = validated(Network, {"host": host, "port": port, "roster": roster}, "Options")
    kits = {home() / "network": {"server": HUB, "client": COORDINATOR}}
    kits |= {out / site: {"client": certified_name(site)} for site in roster}
    if existing := [folder for folder in kits if folder.exists()]:
        raise Refusal(f"{existing[0]} holds a kit already. To replace the network, delete its kits first.")

    authority, (authority_key, authority_public) = Identity("fedsynth network"), generate_keys()
    root = generate_cert(authority, authority, authority_key, authority_public, VALID_DAYS, ca=True)
    for folder, names in reversed(kits.items()):
        files = {"rootCA.pem": serialize_cert(root), "network.json": network.model_dump_json(indent=2).encode()}
        for role, name in names.items():
            key, public = generate_keys()
            certificate = generate_cert(Identity(name), authority, authority_key, public, VALID_DAYS)
            files |= {f"{role}.crt": serialize_cert(certificate), f"{role}.key": serialize_pri_key(key)}
        for file, content in files.items():
            write_private(private_folder(folder) / file, content)
    return network
