"""Pairwise masks that cancel in the sum over all sites, and nowhere else."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from fedsynth.arrays import Words
from fedsynth.errors import Refusal
from fedsynth.study.record import Record

# Each site's name and public identity key.
Roster = Mapping[str, bytes]


class SignedKey(Record):
    key: bytes
    signature: bytes


def run_context(run: str, roster: Roster, terms: str) -> bytes:
    """What sites must agree on. Keys are signed for it and masks are derived from it."""
    members = sorted((name, key.hex()) for name, key in roster.items())
    return hashlib.sha256(json.dumps(["fedsynth masks 1", run, members, terms]).encode()).digest()


def signed_key(identity: Ed25519PrivateKey, run_key: X25519PrivateKey, context: bytes) -> SignedKey:
    key = run_key.public_key().public_bytes_raw()
    return SignedKey(key=key, signature=identity.sign(context + key))


@dataclass(frozen=True)
class Masks:
    """One site's masks for one run."""

    site: str
    context: bytes
    secrets: Mapping[str, bytes]

    @classmethod
    def agree(
        cls,
        site: str,
        run_key: X25519PrivateKey,
        keys: Mapping[str, SignedKey],
        roster: Roster,
        context: bytes,
    ) -> "Masks":
        if keys.keys() != roster.keys():
            raise Refusal("The run's keys are not those of this site's roster.")
        secrets = {}
        for peer in roster.keys() - {site}:
            try:
                identity = Ed25519PublicKey.from_public_bytes(roster[peer])
                identity.verify(keys[peer].signature, context + keys[peer].key)
            except InvalidSignature:
                raise Refusal(f"The key given for {peer} was not signed by that site for this run.") from None
            secrets[peer] = run_key.exchange(X25519PublicKey.from_public_bytes(keys[peer].key))
        return cls(site, context, secrets)

    def masked(self, share: Words, sequence: int, question_hash: bytes) -> Words:
        info = self.context + sequence.to_bytes(8, "big") + question_hash
        for peer, secret in self.secrets.items():
            key = HKDF(SHA256(), length=32, salt=None, info=info).derive(secret)
            # Each key makes one stream, so a fixed nonce is safe.
            stream = Cipher(ChaCha20(key, bytes(16)), mode=None).encryptor().update(bytes(share.nbytes))
            mask = np.frombuffer(stream, "<u8")
            share = share + mask if self.site < peer else share - mask
        return share
