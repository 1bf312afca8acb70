"""From the study's terms to a full encoding."""

from dataclasses import dataclass

import pyarrow as pa

from fedsynth.errors import Refusal, quoted
from fedsynth.federation.discovery.labels import category_codings
from fedsynth.federation.discovery.ranges import quantity_codings
from fedsynth.federation.discovery.types import with_precision, with_types
from fedsynth.federation.federation import Federation
from fedsynth.study.columns import CategoryColumn, Column, IdColumn, Modelled, QuantityColumn, UnknownColumn
from fedsynth.study.images import LABEL, Images
from fedsynth.tables.categories import OTHER
from fedsynth.tables.cells import cells_of, text_counts
from fedsynth.tables.encoding import Encoding, OutputColumn
from fedsynth.tables.ids import FreshIds


@dataclass(frozen=True)
class Schema:
    """The notes follow from the study and from noisy sums alone, so they may be released."""

    encoding: Encoding
    notes: list[str]

    def notes_on(self, synthetic: pa.Table, images: Images | None = None) -> list[str]:
        """Only training shows in which columns the rare labels add up to enough to be generated."""
        if images and (lacking := set(images.labels) - set(text_counts(cells_of(synthetic, LABEL))[0].to_pylist())):
            return [f"Too few images to be generated, or none: {quoted(sorted(lacking), most=100)}."]
        names = [
            name for name in self.encoding.names if text_counts(cells_of(synthetic, name))[0].index(OTHER).as_py() >= 0
        ]
        rare = f'Labels too rare to be named privately appear as "{OTHER}" in: {quoted(names, most=1000)}.'
        return [*self.notes, f"{rare} Declaring `values` keeps them."] if names else self.notes


def discover_schema(federation: Federation) -> Schema:
    declared = federation.terms.measured
    modelled: dict[str, Column] = {name: column for name, column in declared.items() if isinstance(column, Modelled)}
    columns = with_precision(federation, with_types(federation, modelled))
    categories = category_codings(federation, {n: c for n, c in columns.items() if isinstance(c, CategoryColumn)})
    quantities = quantity_codings(federation, {n: c for n, c in columns.items() if isinstance(c, QuantityColumn)})
    ids = {name: FreshIds(name=name) for name, column in declared.items() if isinstance(column, IdColumn)}

    unlabelled = [name for name, coding in categories.items() if not coding.labels]
    free_text = [name for name in unlabelled if isinstance(declared[name], UnknownColumn)]
    found: dict[str, OutputColumn] = {**categories, **quantities, **ids}
    encoding = Encoding(columns=tuple(found[name] for name in declared if name in found and name not in free_text))
    if not encoding.codings:
        raise Refusal("No column has values common enough to be found privately. Declare them under `columns`.")

    # With few people, noise may have decided the type, so the remedy covers either.
    remedy = "Declare a category's `values`, or the `type`, `min` and `max` of a number or date."
    notes = {
        "Given fresh ids: {}.": list(ids),
        "Left out, by the study or because the name suggests personal details: {}.": [
            name for name in declared if name not in found
        ],
        "Left out, because no label is common enough to be named: {}. " + remedy: free_text,
        "Left empty, because too few values stand out from the noise: {}. " + remedy: [
            name for name, coding in quantities.items() if not coding.weights
        ],
    }
    encoding = encoding.with_rules(federation.terms)
    return Schema(encoding, [note.format(quoted(names, most=1000)) for note, names in notes.items() if names])
