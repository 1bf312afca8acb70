"""Record a run; then run a neighbouring federation, and feed its sites the recorded noisy answers.

If the noisy answers are all that depends on the rows, every byte that leaves a site is the same again.
All other randomness is seeded, and as on separate machines: no site draws from another's stream.
"""

import hashlib
import math
import os
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from scipy.stats import norm

from fedsynth.database import Database
from fedsynth.federation import embedded, run_folder
from fedsynth.models.modes import Modes
from fedsynth.models.networks import cores_shared_among
from fedsynth.privacy import masking, noise, private_gradients
from fedsynth.privacy.accounting import Allowance, Cost
from fedsynth.privacy.private_gradients import PrivateGradients
from fedsynth.privacy.thresholds import Threshold
from fedsynth.site import folder, messages, metadata, snapshot
from fedsynth.site.site import Site
from fedsynth.study.loading import Overrides, load_study

RUN = "5" * 32
# Of a float32 sum of clipped gradients.
ROUNDING = 1e-3


@dataclass
class Draw:
    """One use of the discrete Gaussian. Entries are named, since a neighbour may bring a new label."""

    true: dict
    noisy: dict
    scale: float
    passing: int | None


@dataclass
class Step:
    batch: np.ndarray
    rows: int
    clipped: list = field(default_factory=list)
    noise: list = field(default_factory=list)


@dataclass
class Answer:
    """What one site did for one request."""

    request: bytes
    reply: bytes = b""
    totals: list = field(default_factory=list)
    draws: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    charged: dict = field(default_factory=dict)


@dataclass
class Tape:
    answers: dict = field(default_factory=lambda: defaultdict(list))
    site_rows: list = field(default_factory=list)


@contextmanager
def taped(home, earlier=None, held_out=False):
    """Record what happens inside. With an `earlier` tape, rows beyond its own are the extra person's."""
    # Rounding depends on the number of threads, which the coordinator sets while sites train.
    with pytest.MonkeyPatch.context() as patch, torch.random.fork_rng(), cores_shared_among(10**6):
        patch.setenv("FEDSYNTH_HOME", str(home))
        torch.manual_seed(0)
        recorder = _Recorder(patch, earlier, held_out)
        yield recorder.tape


def asked_again(tape, study, names):
    """The coordinator follows from the replies, so its recorded requests can stand in for it."""
    sites = embedded.EmbeddedSites(load_study([study], Overrides()))
    sites.approve(RUN, sites.ingest())
    for name in names:
        for answer in tape.answers[name]:
            sites._sites[name].handle(answer.request)


class _Recorder:
    def __init__(self, patch, earlier, held_out):
        self.tape, self._earlier, self._held_out = Tape(), earlier, held_out
        self._actor, self._uses, self._torch_states = "coordinator", Counter(), {}
        self._now = self._then = self._labels = None
        self._texts = {}

        def wrap(owner, name, wrapper):
            real = getattr(owner, name)
            patch.setattr(owner, name, lambda *args, **options: wrapper(real, *args, **options))

        patch.setattr(embedded, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))
        # Each row's jitter is secret and its own, so it is coupled like the batches: by leaving it out.
        patch.setattr(private_gradients, "JITTER", 0)
        patch.setattr(run_folder, "secrets", SimpleNamespace(token_hex=lambda _: RUN, randbits=lambda _: 0))
        patch.setattr(masking, "X25519PrivateKey", self._seeded_keys(X25519PrivateKey))
        patch.setattr(folder, "Ed25519PrivateKey", self._seeded_keys(Ed25519PrivateKey))
        # Waiting for the disk would take most of the time.
        patch.setattr(os, "fsync", lambda file: None)
        wrap(Database, "__init__", lambda real, *args: real(*args[:4], durable=False))
        wrap(np.random, "default_rng", self._generator)
        # One stream for each column keeps the other rows' draws in place when a row is added.
        wrap(Modes, "encode", lambda real, modes, steps, rng: real(modes, steps, rng.spawn(1)[0]))
        wrap(snapshot, "held_out", self._coins)
        wrap(Site, "handle", self._handle)
        wrap(noise.NoisePlan, "noisy_share", self._noisy_share)
        wrap(noise, "make_gaussian", self._gaussian)
        wrap(metadata, "_label_counts", self._label_counts)
        wrap(Threshold, "passed", self._passed)
        wrap(PrivateGradients, "batch", self._batch)
        wrap(PrivateGradients, "_noise", self._gradient_noise)
        wrap(PrivateGradients, "set", self._set_gradients)

    def _seed(self, purpose):
        self._uses[self._actor, purpose] += 1
        return hashlib.sha256(f"{self._actor} {purpose} {self._uses[self._actor, purpose]}".encode()).digest()

    def _seeded_keys(self, kind):
        load = kind.from_private_bytes
        return SimpleNamespace(generate=lambda: load(self._seed(kind.__name__)), from_private_bytes=load)

    def _generator(self, real, seed=None):
        return real(list(self._seed(sys._getframe(2).f_code.co_qualname)) if seed is None else seed)

    def _coins(self, real, people, probability):
        out, place = real(people, probability), len(self.tape.site_rows)
        self.tape.site_rows.append(len(people))
        if self._earlier and (extra := out[self._earlier.site_rows[place] :]).size:
            extra ^= extra[0] != self._held_out
        return out

    def _handle(self, real, site, request):
        name, ledger = site._folder.name, site._folder.ledger
        answers = self.tape.answers[name]
        self._then = self._earlier and self._earlier.answers[name][len(answers)]
        self._actor, self._now, before = name, Answer(request), _spent(ledger)
        with torch.random.fork_rng():
            torch.set_rng_state(self._torch_states.get(name, torch.Generator().manual_seed(1).get_state()))
            self._now.reply = real(site, request)
            self._torch_states[name] = torch.get_rng_state()
        for part, cost in _spent(ledger).items():
            more = cost.threshold_delta - before[part].threshold_delta
            self._now.charged[part] = Cost(cost.curve - before[part].curve, more)
        answers.append(self._now)
        self._actor = "coordinator"
        return self._now.reply

    def _noisy_share(self, real, plan, total):
        self._now.totals.append(total)
        return real(plan, total)

    def _label_counts(self, real, rows, column):
        texts, counts = real(rows, column)
        self._texts[id(counts)] = texts
        return texts, counts

    def _passed(self, real, threshold, counts):
        candidates = self._texts[id(counts)].filter(counts >= threshold.candidate).to_pylist()
        self._labels, drawn = (candidates, threshold.passing), len(self._now.draws)
        passed = real(threshold, counts)
        if len(self._now.draws) == drawn:
            self._now.draws.append(Draw({}, {}, threshold.sigma, threshold.passing))
        self._labels = None
        return passed

    def _gaussian(self, real, domain, metric, scale):
        def mechanism(counts):
            names, passing = self._labels or (range(len(counts)), None)
            if self._then:
                fed = self._then.draws[len(self._now.draws)].noisy
                noisy = [fed.get(name, 0) for name in names]
            else:
                noisy = real(domain, metric, scale)(counts)
            true, fed = (dict(zip(names, values, strict=True)) for values in (counts.tolist(), noisy))
            self._now.draws.append(Draw(true, fed, scale, passing))
            return noisy

        return mechanism

    def _batch(self, real, gradients, rows):
        """The worst case: the recorded batch, and all of the extra person's rows."""
        then = self._then and self._then.steps[len(self._now.steps)]
        batch = np.r_[then.batch, then.rows : rows] if then else real(gradients, rows)
        self._now.steps.append(Step(batch, rows))
        return batch

    def _gradient_noise(self, real, gradients, like):
        self._now.steps[-1].noise.append((like, real(gradients, like)))
        return torch.zeros_like(like)

    def _set_gradients(self, real, gradients, row_losses):
        real(gradients, row_losses)
        step = self._now.steps[-1]
        noised, step.noise = zip(*step.noise, strict=True)
        assert len(noised) == 2 * len(gradients._layers), "a parameter got no noise"
        step.clipped = [parameter.grad for parameter in noised]
        source = self._then.steps[len(self._now.steps) - 1] if self._then else step
        for parameter, clipped, added in zip(noised, source.clipped, source.noise, strict=True):
            parameter.grad = clipped + added


def _spent(ledger):
    spent = {"training": Cost(), "holdout": Cost()}
    for entry in ledger.entries():
        spent[entry.part] += entry.cost
    return spent


def assert_neighbours_look_alike(first, second, terms, held_out):
    """Returns the kinds of question whose true answer the extra person moved."""
    moved = set()
    for number in range(len(next(iter(first.answers.values())))):
        recorded = [answers[number] for answers in first.answers.values()]
        pairs = [(first.answers[name][number], answers[number]) for name, answers in second.answers.items()]
        question = messages.REQUESTS.validate_json(recorded[0].request)
        subject = getattr(question, "query", None) or getattr(question, "learner", None) or question
        for one, other in pairs:
            assert one.request == other.request, f"{subject.kind}: the requests differ"
            assert one.reply == other.reply, f"{subject.kind}: the replies differ"
            assert [d.scale for d in one.draws] == [d.scale for d in other.draws], f"{subject.kind}: the scales differ"
            _assert_within_sensitivity(question, one, other, terms.privacy.max_rows_per_person, subject.kind)
        loss = _loss(question, pairs, recorded, terms)
        for _, other in pairs:
            charged = other.charged["holdout" if held_out else "training"]
            paid = Cost(charged.curve * (1 + 1e-9), charged.threshold_delta)
            assert loss.within(paid), f"{subject.kind}: it reveals more than the ledger charged"
        if loss.curve.any() or loss.threshold_delta:
            moved.add(subject.kind)
    return moved


def _assert_within_sensitivity(question, one, other, rows, kind):
    for before, after in zip(one.totals, other.totals, strict=True):
        summed = isinstance(question, messages.AskSum)
        declared = rows * question.query.sensitivity if summed else 2 * question.site_noise.clip
        assert np.linalg.norm(after - before) <= declared * (1 + 1e-6), f"{kind}: it moves more than its sensitivity"
    for before, after in zip(one.steps, other.steps, strict=True):
        distance = math.hypot(*((a - b).norm() for a, b in zip(after.clipped, before.clipped, strict=True)))
        assert distance <= rows + ROUNDING, f"{kind}: it moves more than its sensitivity"


def _loss(question, pairs, recorded, terms):
    """What these two federations' answers reveal, from the noise that was drawn and not from what was declared."""
    privacy, loss = terms.privacy, Cost()
    if recorded[0].totals:
        shift = sum(_shift(one.draws[-1], other.draws[-1]) for one, other in pairs)
        honest = sorted(answer.draws[-1].scale for answer in recorded)[
            : max(1, len(recorded) - privacy.colluding_sites)
        ]
        return Cost.of(rho=shift @ shift / (2 * sum(scale**2 for scale in honest)))
    for one, other in pairs:
        for before, after in zip(one.draws, other.draws, strict=True):
            shift = _shift(before, after)
            new = [count for name, count in after.true.items() if name not in before.true]
            chance = sum(norm.sf(after.passing - 1 - count, scale=after.scale) for count in new)
            loss += Cost.of(rho=shift @ shift / (2 * after.scale**2), threshold_delta=chance)
    steps = [
        step for one, other in pairs if one.steps and one.steps[0].rows < other.steps[0].rows for step in one.steps
    ]
    if steps:
        plan = question.learner.dp_sgd
        added = torch.cat([part.flatten() for step in steps for part in step.noise])
        least = plan.multiplier * (1 - 6 / math.sqrt(2 * len(added)))
        assert added.std() > least, f"{question.learner.kind}: it reveals more than the ledger charged"
        at_one_site = privacy.model_copy(update={"max_sites_per_person": 1})
        loss += plan.model_copy(update={"steps": len(steps)}).cost(Allowance.of(terms), at_one_site)
    return loss


def _shift(before, after):
    return np.array([after.true[name] - count for name, count in before.true.items()], float)
