"""The stages of a run."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pyarrow as pa

from fedsynth.errors import Refusal
from fedsynth.evaluation.learning import Curve
from fedsynth.evaluation.noisy import PooledEvidence
from fedsynth.federation.discovery.schema import Schema, discover_schema
from fedsynth.federation.holdout import pooled_evidence
from fedsynth.federation.run_folder import STATEMENT
from fedsynth.federation.statement import statement_of
from fedsynth.methods.method import Context
from fedsynth.models.model import Model, Provenance
from fedsynth.models.model_folder import save_model
from fedsynth.progress import watcher
from fedsynth.report.augmentation_page import augmentation_files
from fedsynth.report.release_page import release_page
from fedsynth.report.statement import Statement
from fedsynth.study.study import Terms
from fedsynth.tables.cells import as_cells
from fedsynth.tables.writing import most_rows, write_table
from fedsynth.tasks.job import Job, stage
from fedsynth.tasks.model_logging import log_generator


def synthetic_file(terms: Terms) -> str:
    return "synthetic.npz" if terms.images else "synthetic.csv"


@dataclass(frozen=True)
class Synthetic:
    """`sample` is the table's first batch, as text cells; evaluation needs no more."""

    rows: int
    sample: pa.Table


@dataclass(frozen=True)
class Outcome:
    out: Path
    statement: Statement
    site_results: dict[str, Path]
    mlflow_run: str
    synthetic: str
    curves: list[Curve]


@stage
def ingest(job: Job) -> Terms:
    """Each site reads its file under the study's column names."""
    return job.run.sites.ingest()


@stage
def validate(job: Job, terms: Terms) -> None:
    """Each site runs its local check, and takes a snapshot of its rows."""
    for note in job.run.sites.check(job.run.record.id, terms):
        watcher().note(note)
    job.run.approve(terms)


@stage
def harmonise(job: Job) -> Schema:
    """Reserve the budget, and discover privately what the study does not declare."""
    federation = job.run.federation
    if federation.terms.augmentation and (reason := federation.why_no_pooled_scores):
        raise Refusal(f"The classifiers could not be scored: {reason}. Nothing was spent.")
    federation.stage = "harmonise"
    return discover_schema(federation)


@stage
def train(job: Job, schema: Schema, held_back: float) -> Model:
    """Fit the method to masked, noisy sums."""
    federation = job.run.federation
    federation.stage = "train"
    with federation.holding_back(held_back):
        generator = job.method.train(federation, schema.encoding, Context(job.run.rng("train"), job.tracker.record))
    privacy = federation.terms.privacy
    provenance = Provenance(
        method=federation.terms.method.name,
        epsilon=privacy.epsilon,
        delta=privacy.delta,
        unit=privacy.unit_in_words,
        outside_guarantee=tuple(federation.outside_guarantee),
    )
    model = Model(schema.encoding, generator, provenance, federation.terms.images)
    save_model(model, job.run.folder.release / "model")
    return model


@stage
def generate(job: Job, model: Model) -> Synthetic:
    """Draw the synthetic table."""
    terms = job.run.federation.terms
    # In a vertical study, each site's coin may hold a person out.
    trained_on = (1 - terms.evaluation.holdout) ** (len(terms.vertical) if terms.vertical else 1)
    rows = terms.rows or min(round(job.run.federation.noisy_rows() / trained_on), most_rows(terms.images))
    batches = model.batches(rows, seed=int(job.run.rng("generate").integers(2**63)))
    first = next(batches)
    write_table(chain([first], batches), job.run.folder.release / synthetic_file(terms))
    job.tracker.record("rows", rows)
    return Synthetic(rows, as_cells(first))


@stage
def evaluate(job: Job, schema: Schema, synthetic: Synthetic) -> PooledEvidence:
    """Score the table privately on the pooled holdout, and exactly at each site."""
    federation = job.run.federation
    if images := federation.terms.images:
        from fedsynth.federation.image_scores import image_scores  # Tables need no torch.

        pooled, sent, classifier = image_scores(federation, synthetic.sample, images)
    else:
        pooled = pooled_evidence(federation, synthetic.sample, schema.encoding)
        sent, classifier = synthetic.sample, None
    job.tracker.record_pooled(pooled)
    for site, scores in federation.site_scores(sent, schema.encoding, classifier).items():
        for name, value in scores.items():
            job.tracker.record(f"site/{site}/exact_{name}", value)
    return pooled


@stage
def release(job: Job, schema: Schema, synthetic: Synthetic, pooled: PooledEvidence, curves: list[Curve]) -> None:
    """Write the privacy statement and the report, and enter the release in MLflow."""
    folder, images = job.run.folder.release, job.run.federation.terms.images
    statement = statement_of(job.run.record.id, job.run.federation, schema.notes_on(synthetic.sample, images))
    grid = {}
    if images:
        from fedsynth.report.grids import sample_grid  # Tables need no Pillow.

        grid = sample_grid(synthetic.sample)
    files = {"report.html": release_page(statement, pooled, synthetic.rows, grid)}
    for name, content in (files | (augmentation_files(statement, curves) if curves else {})).items():
        (folder / name).write_text(content, encoding="utf-8")
    (folder / STATEMENT).write_text(statement.model_dump_json(indent=2), encoding="utf-8")
    job.tracker.record_spend(statement)
    job.tracker.attach(folder)
    log_generator(job.tracker, folder / "model")
    job.run.folder.publish()


def outcome(job: Job, curves: list[Curve]) -> Outcome:
    out = job.run.folder.out
    statement = Statement.model_validate_json((out / STATEMENT).read_bytes())
    return Outcome(
        out,
        statement,
        job.run.sites.results(job.run.record.id),
        job.tracker.id,
        synthetic_file(job.run.record.study),
        curves,
    )
