"""smartnoise's DP-CTGAN at its defaults, on a pooled table. Runs in an environment of its own, with `smartnoise-synth`.

python smartnoise_dp_ctgan.py TRAIN.csv OUT.csv EPSILON DELTA     prints the CPU seconds that training took
"""

import sys
import time

import pandas as pd
from snsynth import Synthesizer
from snsynth.transform import ChainTransformer, LabelTransformer, MinMaxTransformer, OneHotEncoder, TableTransformer

MOST_VALUES_UNCUT = 20


def main(train: str, out: str, epsilon: str, delta: str) -> None:
    table = pd.read_csv(train, keep_default_na=False)
    numbers = [name for name in table.select_dtypes("number") if table[name].nunique() > MOST_VALUES_UNCUT]
    encoders = [
        MinMaxTransformer(lower=table[name].min(), upper=table[name].max())
        if name in numbers
        else ChainTransformer([LabelTransformer(), OneHotEncoder()])
        for name in table
    ]
    began, model = time.process_time(), Synthesizer.create("dpctgan", epsilon=float(epsilon), delta=float(delta))
    model.fit(table, transformer=TableTransformer(encoders))
    print(time.process_time() - began)
    whole = dict.fromkeys(table.select_dtypes("integer"), 0)
    model.sample(len(table)).round(whole).astype(table.dtypes).to_csv(out, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
