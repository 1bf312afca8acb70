"""A site's own account of what left it, read from its ledger."""

import json
import math

from fedsynth.errors import quoted
from fedsynth.privacy.ledger import MASKED_SUM, WITHOUT_ROWS, Entry, Ledger
from fedsynth.report.part_in_run import Departure, PartInRun
from fedsynth.report.statement import assumptions_of
from fedsynth.study.sites import Sharing
from fedsynth.study.study import Terms

# What a ledger's entry means to someone who has not read the code.
SUMS = {
    "row count": "the number of rows",
    "cell kinds": "how many cells are numbers, dates or text",
    "decimal places": "how many decimal places numbers have",
    "histograms": "histograms of numbers and dates",
    "vocabulary counts": "counts of labels from a public list",
    "column counts": "counts of each column's values",
    "grouped counts": "coarse tables of one or two columns",
    "pair products": "sums that show how two columns are linked",
    "triple products": "sums that show how three columns are linked",
    "leaf counts": "counts of values within the groups of rows that a tree forms",
    "candidate scores": "how well candidate tables match the rows",
    "GAN training": "a GAN's weights or gradients, or rows that it made",
    "split GAN training": "a critic's features of single rows, gradients, and the site's part of a generator",
    "VAE training": "a VAE's weights",
    "distances training": "how far the site's columns are from the pool's",
    "image norms": "how far images are from a few centres",
    "image sums": "sums of groups of images",
    "image scatters": "sums that show how images vary",
    "image tones": "how bright pixels are",
    "classifier training": "a classifier's weights",
    "accuracy": "how often a classifier is right",
    "predictions": "how often a model of the synthetic table is right",
}


def part_in_run(ledger: Ledger, run: str, terms: Terms, sharing: Sharing, sites: int) -> PartInRun:
    departures = [departure(entry) for entry in ledger.entries(run)]
    return PartInRun(terms, sharing, assumptions_of(terms, sites), ledger.balance().spent, departures)


def departure(entry: Entry) -> Departure:
    private = math.isfinite(entry.reserved.curve[0])
    kind = entry.what.removeprefix(f"{MASKED_SUM}: ")
    what = SUMS.get(kind.removesuffix(WITHOUT_ROWS), kind)
    content = _content(entry.reply, private)
    if entry.rounds > 1:
        content += f" As many in each of {entry.rounds:,} rounds."
    if kind.endswith(WITHOUT_ROWS):
        content += " No row is counted in them."
    share = entry.cost.share_of(entry.reserved) or None
    return Departure(entry.time, entry.part, what[0].upper() + what[1:], share, content)


def _content(reply: bytes, noisy: bool) -> str:
    match json.loads(reply):
        case {"words": {"shape": [count]}}:
            return f"{count:,} masked{', noisy' * noisy} number{'s' * (count > 1)}."
        case {"values": {"shape": [count]}}:
            return f"In the clear: {count:,}{' noisy' * noisy} numbers, and the site's size."
        case {"pseudonyms": {"shape": [count]}}:
            return f"In the clear: {count:,} keyed hashes, one for each person."
        case {"labels": labels}:
            named = [f"{column}: {quoted(texts, most=len(texts))}" for column, texts in labels.items() if texts]
            return f"In the clear: {'; '.join(named) or 'no label'}."
        case {"steps": ranges}:
            return f"In the clear: the lowest and highest value of {', '.join(ranges)}."
        case {"scores": scores}:
            return f"In the clear: {', '.join(f'{name} {value:.3g}' for name, value in scores.items())}."
    return "In the clear."
