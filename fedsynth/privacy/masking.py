"""Pairwise masks that cancel in the sum over all sites, and nowhere else."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import Field

from fedsynth.arrays import Words
from fedsynth.errors import KeysNeeded, Refusal
from fedsynth.study.record import Record

# Each site's name and public identity key.
Roster = Mapping[str, bytes]


class SignedKey(Record):
    """A site's key for masks, and how many rounds of the run it has answered before."""

    key: bytes
    answered: Annotated[int, Field(ge=0, lt=2**63)]
    signature: bytes = b""

    def signed_part(self, context: bytes) -> bytes:
        return context + self.answered.to_bytes(8, "big") + self.key


def run_context(run: str, roster: Roster, terms: str) -> bytes:
    """What sites must agree on. Keys are signed for it and masks are derived from it."""
    members = sorted((name, key.hex()) for name, key in roster.items())
    return hashlib.sha256(json.dumps(["fedsynth masks 1", run, members, terms]).encode()).digest()


def key_set_id(keys: Mapping[str, SignedKey]) -> bytes:
    return hashlib.sha256(json.dumps(sorted((name, key.key.hex()) for name, key in keys.items())).encode()).digest()


@dataclass(frozen=True)
class Masks:
    """One site's masks under one set of keys."""

    site: str
    context: bytes
    key_set: bytes
    secrets: Mapping[str, bytes]

    def masked(self, share: Words, sequence: int, question_hash: bytes) -> Words:
        info = self.context + self.key_set + sequence.to_bytes(8, "big") + question_hash
        for peer, secret in self.secrets.items():
            key = HKDF(SHA256(), length=32, salt=None, info=info).derive(secret)
            # Each key makes one stream, so a fixed nonce is safe.
            stream = Cipher(ChaCha20(key, bytes(16)), mode=None).encryptor().update(bytes(share.nbytes))
            mask = np.frombuffer(stream, "<u8")
            share = share + mask if self.site < peer else share - mask
        return share


class KeyOffer:
    """A fresh key. It is never stored, so no backup can bring a used mask back."""

    def __init__(self, site: str, identity: Ed25519PrivateKey, context: bytes, answered: int) -> None:
        self._site, self._context, self._secret = site, context, X25519PrivateKey.generate()
        key = SignedKey(key=self._secret.public_key().public_bytes_raw(), answered=answered)
        self.signed = key.model_copy(update={"signature": identity.sign(key.signed_part(context))})

    def agree(self, keys: Mapping[str, SignedKey], roster: Roster) -> Masks:
        if keys.keys() != roster.keys():
            raise Refusal("The run's keys are not those of this site's roster.")
        for site, key in keys.items():
            try:
                Ed25519PublicKey.from_public_bytes(roster[site]).verify(key.signature, key.signed_part(self._context))
            except InvalidSignature:
                raise Refusal(f"The key given for {site} was not signed by that site for this run.") from None
        if keys[self._site] != self.signed:
            raise KeysNeeded
        # A crash leaves sites one round apart at most. Further behind, a site would draw its noise twice.
        furthest = max(key.answered for key in keys.values())
        if behind := [site for site, key in keys.items() if key.answered < furthest - 1]:
            raise Refusal(f"{', '.join(behind)} has forgotten answers of this run, as after a restored backup.")
        peers = {site: X25519PublicKey.from_public_bytes(key.key) for site, key in keys.items() if site != self._site}
        secrets = {site: self._secret.exchange(key) for site, key in peers.items()}
        return Masks(self._site, self._context, key_set_id(keys), secrets)
