"""Labels: first a public vocabulary through the masked sum, then each site's common labels."""

from statistics import NormalDist

from fedsynth.arrays import Floats
from fedsynth.federation.discovery.spending import Need
from fedsynth.federation.federation import Federation
from fedsynth.queries.schema import VocabularyCounts
from fedsynth.queries.tallies import noisy_tables
from fedsynth.study.columns import MAX_LABELS, CategoryColumn
from fedsynth.tables.categories import OTHER, CategoryCoding, in_one_spelling

FOR_VOCABULARY = Need(noise=0.01, most=0.08)
FOR_THRESHOLDS = Need(noise=0.0002, most=0.25)
SIGNIFICANT = 4.2

_WORDS = [
    "m f",
    "male female",
    "man woman",
    "y n",
    "yes no",
    "true false",
    "positive negative",
    "alive dead",
    "low medium high",
    "mild moderate severe",
    "never former current",
    "other unknown none",
    "a b c d",
    " ".join(map(str, range(21))),
]
# Words that come together. Once one is found, the others of its family need less evidence.
FAMILIES = list(dict.fromkeys(tuple(case(words).split()) for words in _WORDS for case in (str, str.title, str.upper)))
VOCABULARY = tuple(word for family in FAMILIES for word in family)


def category_codings(federation: Federation, columns: dict[str, CategoryColumn]) -> dict[str, CategoryCoding]:
    undeclared = [name for name, column in columns.items() if not column.values]
    labels = _discover(federation, undeclared) if undeclared else {}
    return {
        name: CategoryCoding(
            name=name,
            required=column.required,
            labels=column.values or tuple(in_one_spelling(labels[name] - {OTHER})[:MAX_LABELS]),
            other=column.other or not column.values,
        )
        for name, column in columns.items()
    }


def _discover(federation: Federation, columns: list[str]) -> dict[str, set[str]]:
    query = VocabularyCounts(columns=tuple(columns), words=VOCABULARY)
    measured = federation.sum(query, rho=FOR_VOCABULARY.rho(federation, len(columns)))
    labels, beyond_vocabulary = {}, []
    for name, (counts, sigma) in zip(columns, noisy_tables(measured), strict=True):
        labels[name] = _words_found(counts[:-2] / sigma)
        if counts[-2] > 2.5 * sigma:
            beyond_vocabulary.append(name)
    if beyond_vocabulary and any(share.metadata != "none" for share in federation.sharing.values()):
        named = federation.labels(beyond_vocabulary, rho=FOR_THRESHOLDS.rho(federation, len(beyond_vocabulary)))
        labels |= {name: labels[name] | found for name, found in named.items()}
    return labels


def _words_found(counts_in_sigmas: Floats) -> set[str]:
    evidence, found = dict(zip(VOCABULARY, counts_in_sigmas, strict=True)), set()
    for family in FAMILIES:
        if any(evidence[word] > SIGNIFICANT for word in family):
            enough = NormalDist().inv_cdf(1 - 0.03 / len(family))
            found |= {word for word in family if evidence[word] > enough}
    return found
