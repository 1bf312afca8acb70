"""Count the columns, count all pairs coarsely to choose the network, then count each column against its parents."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from fedsynth.arrays import Floats
from fedsynth.federation.federation import Federation
from fedsynth.methods.bayes_net.structure import greedy_network, groups_of_parents, link_strengths
from fedsynth.methods.grouping import state_groups
from fedsynth.methods.marginals import column_shares, nearest_shares, pair_tables
from fedsynth.methods.method import Context, Method
from fedsynth.models.chain import Chain, Link
from fedsynth.progress import watcher
from fedsynth.queries.leaves import LeafCounts, LeafTable, leaf_tables
from fedsynth.queries.tallies import RowCount
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.trees import Tree

FOR_COLUMNS, FOR_STRUCTURE = 0.15, 0.25
GROUPS_IN_A_PAIR = 6
# An average cell holds this many standard deviations of the noise, and this many rows more.
SIGMAS_IN_A_CELL, ROWS_IN_A_CELL = 2.0, 10.0
MOST_CELLS = 500_000
RAKING_ROUNDS = 20


class BayesNet(Method):
    max_parents: Annotated[int, Field(ge=1, le=6)] = 3

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Chain:
        rho, names = federation.rho_left(), encoding.names
        if len(names) == 1:
            return Chain([Link(0, Tree.root(), column_shares(federation, encoding, rho=rho)[0][None])])
        shares = column_shares(federation, encoding, rho=FOR_COLUMNS * rho)
        pairs = pair_tables(federation, encoding, shares, rho=FOR_STRUCTURE * rho, most_groups=GROUPS_IN_A_PAIR)
        rows, target = federation.noisy_rows(), federation.terms.evaluation.target

        watcher().detail("choosing each column's parents")
        strengths = link_strengths(pairs, shares, rows)
        first = names.index(target) if target in names else int(strengths.sum(1).argmax())
        network = greedy_network(strengths, first, self.max_parents)

        sigma = federation.sigma(RowCount(), rho=federation.rho_left() / len(names))
        states, tables = [int(np.count_nonzero(part)) for part in shares], []
        for child, gains in network.items():
            # Rare states fill few cells, so they add less to a column's width.
            affordable = rows / (SIGMAS_IN_A_CELL * sigma + ROWS_IN_A_CELL) / np.sqrt(shares[child]).sum() ** 2
            parents = groups_of_parents(gains, states, min(affordable, MOST_CELLS / len(names) / len(shares[child])))
            tree = _all_combinations(parents, encoding, shares)
            tables.append(LeafTable(tree=tree, leaves=tree.leaves, columns=(child,)))
            context.record("parents", len(parents))

        measured = federation.sum(LeafCounts(encoding=encoding, tables=tuple(tables)), rho=federation.rho_left())
        return Chain(
            [
                Link(table.columns[0], table.tree, _chances(noisy, measured.sigma, shares[table.columns[0]], rows))
                for table, noisy in zip(measured.query.tables, leaf_tables(measured), strict=True)
            ]
        )


def _all_combinations(parents: Mapping[int, int], encoding: Encoding, shares: Sequence[Floats]) -> Tree:
    """A tree with a leaf for each combination of the parents' groups."""
    tree = Tree.root()
    for parent, most in parents.items():
        leaves, groups = tree.leaves.tolist(), state_groups(encoding.codings[parent], shares[parent], most)
        tree = tree.split(leaves, [parent] * len(leaves), [groups] * len(leaves))
    return tree


def _chances(noisy: Floats, sigma: float, shares: Floats, rows: float) -> Floats:
    """A leaf that the noise drowns follows the column's shares, and all leaves together are raked to them."""
    joint = nearest_shares(noisy, shares > 0, rows) + sigma / rows * shares
    of_leaves = joint.sum(1, keepdims=True) / joint.sum()
    for _ in range(RAKING_ROUNDS):
        joint *= shares / np.maximum(joint.sum(0), 1e-300)
        joint *= of_leaves / joint.sum(1, keepdims=True)
    return np.asarray(joint / of_leaves)
