"""OpenDP's AIM on a pooled, coded table. Runs in an environment of its own, with `opendp[mbi]`.

python opendp_aim.py TRAIN.csv OUT.csv EPSILON DELTA     prints the CPU seconds that training took
"""

import sys
import time

import opendp.prelude as dp
import polars as pl


def main(train: str, out: str, epsilon: str, delta: str) -> None:
    dp.enable_features("contrib")
    table = pl.read_csv(train)
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    scale = dp.binary_search(
        lambda scale: (
            dp.c.make_zCDP_to_approxDP(dp.m.make_gaussian(*space, scale)).map(1.0).epsilon(float(delta))
            <= float(epsilon)
        ),
        bounds=(0.01, 1e4),
    )
    began = time.process_time()
    context = dp.Context.compositor(
        data=table.lazy(),
        privacy_unit=dp.unit_of(contributions=1),
        privacy_loss=dp.loss_of(rho=1 / (2 * scale**2)),
        split_evenly_over=1,
    )
    keys = {name: table[name].unique().sort().to_list() for name in table.columns}
    fitted = context.query().contingency_table(keys=keys, algorithm=dp.mbi.AIM(queries=2)).release()
    print(time.process_time() - began)
    fitted.synthesize(rows=len(table)).write_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
