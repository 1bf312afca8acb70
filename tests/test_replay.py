"""Every private method, from discovery to evaluation, on two federations that differ by one person.

To cover another kind of study, add a `Kind` to `KINDS`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path

import faults
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from pictures import bars, image_study
from replay import asked_again, assert_neighbours_look_alike, taped
from studies import approved_run, dealt, write_study

from fedsynth.federation.discovery.schema import discover_schema
from fedsynth.federation.holdout import pooled_evidence
from fedsynth.federation.image_scores import image_scores
from fedsynth.flows.synthesis import synthesise
from fedsynth.methods.augmentation import Experiment
from fedsynth.methods.catalogue import METHODS, chosen_method, method_class
from fedsynth.methods.method import Context
from fedsynth.models.model import Model, Provenance
from fedsynth.site import messages
from fedsynth.tables.cells import as_cells
from fedsynth.tasks.tracking import open_experiment
from fedsynth.tasks.tracking_settings import TrackingSettings


@dataclass(frozen=True)
class Person:
    """`rows` go after all others at each of `sites`."""

    rows: tuple
    sites: tuple = ("site1",)
    held_out: bool = False


@dataclass(frozen=True)
class Kind:
    write: Callable[[Path, dict, Person | None], Path]  # the study file, given a folder, a method and who is added
    people: st.SearchStrategy[Person]
    worst: Person  # moves sums by their whole sensitivity
    quick: tuple[str, ...]  # the methods of the default suite
    slow: tuple[str, ...]


OPTIONS = {name: {"name": name} for name in METHODS if method_class(name).private}
for options in OPTIONS.values():
    fields = method_class(options["name"]).model_fields
    options |= {key: n for key, n in {"rounds": 2, "steps": 2, "batch": 20, "generations": 2}.items() if key in fields}
OPTIONS["dpd-fvae central"] = OPTIONS["dpd-fvae"] | {"privacy": "central"}

COLUMNS = {
    "age": {"type": "integer", "min": 18, "max": 100, "required": True},
    "ill": {"values": ["no", "yes"]},
    "ward": "category",
    "dose": "unknown",
    "came": {"type": "date", "min": "2020-01-01", "max": "2021-12-31"},
    "left": {"type": "date", "min": "2020-01-01", "max": "2021-12-31"},
}
EXTREMES = ["", "NA", "nan", "inf", "-1e308", "1e-300", "9" * 40, "0001-01-01", "2020-02-30", "x" * 300, "=1", "é"]
USUAL = {"age": "18", "ill": "yes", "ward": "Geriatrics", "dose": "0.5", "came": "2020-01-01", "left": "2021-12-31"}
ROWS = st.fixed_dictionaries({name: st.sampled_from([usual, usual, *EXTREMES]) for name, usual in USUAL.items()})
ODD_ROWS = ROWS | st.sampled_from([dict.fromkeys(USUAL, ""), USUAL | {"ward": "A ward of one"}])


@cache
def table(rows=1500):
    rng = np.random.default_rng(0)
    came = np.datetime64("2020-06-01") + rng.integers(300, size=rows)
    columns = {
        "age": rng.normal(60, 8, rows).round().astype(int),
        "ill": rng.choice(["no", "yes"], rows, p=[0.9, 0.1]),
        "ward": rng.choice(["Cardiology", "Geriatrics"], rows, p=[0.9, 0.1]),
        "dose": rng.normal(30, 5, rows).round(1),
        "came": came,
        "left": came + rng.integers(20, size=rows),
    }
    return pd.DataFrame({"who": np.arange(rows) // 6 * 3 + np.arange(rows) % 3, **columns}).astype(str)


def table_study(privacy):
    def write(folder, method, person):
        tables = dealt(table())
        for site in person.sites if person else ():
            tables[site] = pd.concat([tables[site], pd.DataFrame(list(person.rows)).assign(who="extra")])
        # A file's format is public, so the extra person must not decide it.
        sites = {name: {"decimal": ".", "dates": "ymd", "separator": ",", "header_row": 1} for name in tables}
        # Central privacy is refused unless the noise is small beside three sites.
        central = {"epsilon": 400} if method.get("privacy") == "central" else {}
        return write_study(
            folder,
            tables,
            sites,
            columns={"who": "id", **COLUMNS},
            rules=[{"column": "left", "at_least": "came"}],
            method=method,
            privacy=privacy | central,
            evaluation={"holdout": 0.2, "target": "ill"},
            rows=100,
        )

    return write


def with_images(**study):
    def write(folder, method, person):
        path = image_study(folder, *bars(600), method=method, privacy={"epsilon": 10}, rows=100, **study)
        if person:
            (tone, label), site = person.rows[0], dict(np.load(folder / "site1.npz"))
            added = np.full((1, *site["x"].shape[1:]), tone, np.uint8)
            np.savez(folder / "site1.npz", x=np.concatenate([site["x"], added]), y=[*site["y"], label])
        return path

    return write


ODD_IMAGES = st.tuples(st.tuples(st.sampled_from([0, 255, 9]), st.sampled_from(["down", "", "new"])))
BY_PERSON = ("independent", "bayes-net", "ht-fed-gan", "sgde")
BY_ROW = tuple(name for name in OPTIONS if name not in BY_PERSON)
KINDS = {
    "rows": Kind(
        table_study({"epsilon": 10, "unit": "row"}),
        st.builds(Person, st.tuples(ODD_ROWS), held_out=st.booleans()),
        Person((USUAL,)),
        quick=BY_ROW,
        slow=BY_PERSON,
    ),
    "people": Kind(
        table_study({"epsilon": 30, "person": "who", "max_rows_per_person": 2, "max_sites_per_person": 2}),
        st.builds(
            Person,
            st.builds(lambda rows, times: tuple(rows * times), st.lists(ODD_ROWS, min_size=1), st.integers(1, 50)),
            st.sampled_from([("site1",), ("site1", "site3")]),
            st.booleans(),
        ),
        Person((USUAL,) * 9, ("site1", "site2")),
        quick=BY_PERSON,
        slow=BY_ROW,
    ),
    "images": Kind(
        with_images(),
        st.builds(Person, ODD_IMAGES, held_out=st.booleans()),
        Person(((255, "down"),)),
        quick=("moments",),
        slow=("sgde", "dpd-fvae"),
    ),
    "classifiers": Kind(
        with_images(augmentation={"rounds": 1}),
        st.builds(Person, ODD_IMAGES, held_out=st.booleans()),
        Person(((255, "down"),)),
        quick=("dpd-fvae",),
        slow=("moments",),
    ),
}


class Recording:
    """The stages of the flow, without Prefect, MLflow and the sites' own reports."""

    def __init__(self, folder, kind, method):
        self._folder, self._kind, self._method, self._numbers = folder, kind, OPTIONS[method], count()
        study = kind.write(folder / "first", self._method, None)
        with taped(folder / "first" / "home") as self._tape, approved_run(study, folder / "out") as run:
            federation, self._terms = run.federation, run.record.approved
            encoding = discover_schema(federation).encoding
            terms, context = self._terms, Context(run.rng(""), lambda *_: 0)
            for_classifiers = federation.allowance.rho / 2 * bool(terms.augmentation)
            with federation.holding_back(for_classifiers):
                generator = chosen_method(run.record.study).train(federation, encoding, context)
            provenance = Provenance(method=method, epsilon=1, delta=1e-6, unit="", outside_guarantee=())
            model = Model(encoding, generator, provenance, terms.images)
            synthetic = as_cells(next(model.batches(100, seed=0)))
            if terms.augmentation:
                experiment = Experiment(federation, model, context.rng, rho=for_classifiers)
                experiment.curve(next(way for way in experiment.ways if way.name == "minority"), context.record)
            elif terms.images:
                image_scores(federation, synthetic, terms.images)
            else:
                pooled_evidence(federation, synthetic, encoding)
            federation.cumulative()

    def assert_hides(self, person):
        folder = self._folder / f"second{next(self._numbers)}"
        study = self._kind.write(folder, self._method, person)
        with taped(folder / "home", self._tape, person.held_out) as second:
            asked_again(self._tape, study, person.sites)
        return assert_neighbours_look_alike(self._tape, second, self._terms, person.held_out)


def replay(folder, kind, method, examples):
    recording = Recording(folder, KINDS[kind], method)
    assert len(recording.assert_hides(KINDS[kind].worst)) >= 2, "the extra person reached too few questions"

    # Each method meets other people. Hypothesis would begin with the plainest, who is much like the worst.
    @seed(method)
    @settings(max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(KINDS[kind].people.filter(lambda person: person.rows[0] != KINDS[kind].worst.rows[0]))
    def hides(person):
        recording.assert_hides(person)

    hides()


@pytest.mark.parametrize(("kind", "method"), [(name, method) for name in KINDS for method in KINDS[name].quick])
def test_one_more_person_changes_only_what_the_noise_covers(tmp_path, kind, method):
    replay(tmp_path, kind, method, examples=5 if method == "independent" else 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "method"), [(name, m) for name, kind in KINDS.items() for m in kind.quick + kind.slow]
)
def test_many_more_neighbours(tmp_path, kind, method):
    replay(tmp_path, kind, method, examples=25)


@pytest.mark.parametrize(
    ("fault", "kind", "method", "message"),
    [
        (faults.halved_noise, "rows", "independent", "more than the ledger charged"),
        pytest.param(faults.halved_gradient_noise, "rows", "sgde", "VAE: it reveals more", marks=pytest.mark.slow),
        pytest.param(faults.skipped_clip, "rows", "moments", "pair products: it moves more", marks=pytest.mark.slow),
        (faults.skipped_clip, "rows", "sgde", "VAE: it moves more than its sensitivity"),
        (faults.uncharged_query, "rows", "independent", "column counts: it reveals more than the ledger charged"),
        (faults.uncapped_person, "people", "independent", "more than its sensitivity"),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, monkeypatch, fault, kind, method, message):
    fault(monkeypatch)
    recording = Recording(tmp_path, KINDS[kind], method)
    with pytest.raises(AssertionError, match=message):
        recording.assert_hides(KINDS[kind].worst)


@pytest.mark.usefixtures("servers")
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        pytest.param(name, method, marks=() if (name, method) == ("people", "independent") else pytest.mark.slow)
        for name, kind in KINDS.items()
        for method in kind.quick
    ],
)
def test_the_whole_flow_releases_and_logs_the_same_for_a_neighbour(tmp_path, kind, method):
    """The coordinator runs twice here, so this also finds any way to the rows other than through a reply."""

    def run(folder, earlier, person):
        study = KINDS[kind].write(folder, OPTIONS[method], person)
        with taped(folder / "home", earlier) as tape:
            client, _ = open_experiment(TrackingSettings.find())
            logged = client.get_run(synthesise([study], folder / "out").mlflow_run)
            client.delete_run(logged.info.run_id)  # The second run has the same id, and would resume it.
        metrics = {name: value for name, value in logged.data.metrics.items() if not name.startswith("seconds/")}
        files = {path.name: path.read_bytes() for path in (folder / "out").rglob("*.*")}
        return tape, (files, metrics, logged.data.params, logged.data.tags)

    first, released = run(tmp_path / "first", None, None)
    second, released_again = run(tmp_path / "second", first, KINDS[kind].worst)
    terms = messages.REQUESTS.validate_json(first.answers["site1"][0].request).terms
    assert assert_neighbours_look_alike(first, second, terms, held_out=False)
    assert {"report.html", "privacy.json", "model.json"} <= released[0].keys()
    assert released == released_again
