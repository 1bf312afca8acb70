"""Redrawing rows so that their three-column tables lie close to those that a mixture expects."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fedsynth.arrays import Floats, Integers, Singles

# Fewer rows fill no table. With more, chance leaves little to remove, and a large draw must stay quick.
FEWEST_ROWS, MOST_ROWS = 200, 90_000
MOST_STATES = 64
# Together these keep the work to a second or two; columns are left out until it fits.
MOST_COLUMNS, MOST_LOOKUPS, MOST_CELLS = 30, 1.5e9, 1e7
# Rows of a batch do not see each other's choices, and overshoot together if they are many or pushed hard.
BATCH_ROWS, FEWEST_BATCHES = 48, 100
# What one row too many in a cell takes from a logit, before it is scaled to the cell's size.
PRICE, OWN_COUNT_PRICE = 1.2, 40.0


def balance(
    codes: Integers, components: Integers, weights: Floats, columns: Sequence[Floats], rng: np.random.Generator
) -> None:
    """Redraw each column in place, from each row's own component, leaning away from cells that are too full."""
    if not FEWEST_ROWS <= len(codes) <= MOST_ROWS:
        return
    places = _affordable(columns, len(codes))
    chances = {place: np.ascontiguousarray(columns[place].T, np.float32) for place in places}
    rows_due = (weights * len(codes)).astype(np.float32)
    for settled, place in enumerate(places[2:], 2):
        pairs = list(combinations(places[:settled], 2))
        due = (chances[place] * rows_due).T
        tables = [(chances[a][:, None] * chances[b]).reshape(-1, len(weights)) @ due for a, b in pairs]
        # The column's own counts come first, as a table in whose one cell every row lies.
        cells = np.zeros((1 + len(pairs), len(codes)), np.int32)
        first = 1
        for cell, (a, b), table in zip(cells[1:], pairs, tables, strict=True):
            cell[:] = codes[:, a] * len(chances[b]) + codes[:, b] + np.int32(first)
            first += len(table)
        appeal = _appeal(chances[place].T[components], codes[:, place], rng)
        _redraw(codes[:, place], appeal, cells, np.vstack([due.sum(0), *tables]))


def _affordable(columns: Sequence[Floats], count: int) -> list[int]:
    """The columns to balance, widest first: the last are in most tables, and cost least if narrow."""
    sizes = [chances.shape[1] for chances in columns]
    places: list[int] = []
    for place in sorted(range(len(sizes)), key=sizes.__getitem__):
        if np.count_nonzero(columns[place].any(0)) == 1:
            continue
        widths = [sizes[other] for other in (place, *places)]
        lookups = count * sum(max(width, 8) * earlier * (earlier - 1) / 2 for earlier, width in enumerate(widths))
        if sizes[place] > MOST_STATES or lookups > MOST_LOOKUPS or sum(widths) ** 3 / 6 > MOST_CELLS:
            break
        places.insert(0, place)
    return places[:MOST_COLUMNS]


def _appeal(chances: Singles, states: Integers, rng: np.random.Generator) -> Singles:
    """Each row's state as the winner of a race in which states arrive at the rates `chances`: minus log time.

    Adding to the appeal is then the same as adding to the logits, and changes only rows that were close calls.
    """
    with np.errstate(divide="ignore", over="ignore"):
        behind = (rng.standard_exponential(chances.shape, np.float32) + 1e-9) / chances
    behind[np.arange(len(states)), states] = 0
    return np.asarray(-np.log(behind + rng.standard_exponential((len(states), 1), np.float32) + 1e-9))


def _redraw(states: Integers, appeal: Singles, cells: Integers, expected: Singles) -> None:
    """`expected[cells[t, row], state]` is the count due in table t's cell of that row, were it to take that state."""
    size = expected.shape[1]
    found = sum(
        np.bincount((part * size + states).ravel(), minlength=expected.size) for part in np.array_split(cells, 8)
    )
    price = PRICE * (len(cells) * (expected.ravel() + 1)) ** -0.25
    price[:size] = OWN_COUNT_PRICE / (expected[0] + 5)
    cost = (price * (found - expected.ravel())).astype(np.float32)
    batch_rows = min(BATCH_ROWS, len(states) // FEWEST_BATCHES)
    for first in range(0, len(states), batch_rows):
        batch = slice(first, first + batch_rows)
        old, at = states[batch], cells[:, batch]
        costs = cost.reshape(-1, size).take(at, 0).sum(0)
        costs[np.arange(len(old)), old] -= price.take(at * size + old).sum(0)
        new = (appeal[batch] - costs).argmax(1)
        moved = new != old
        left, entered = ((at[:, moved] * size + chosen[moved]).ravel() for chosen in (old, new))
        np.subtract.at(cost, left, price[left])
        np.add.at(cost, entered, price[entered])
        states[batch] = new
