import pandas as pd
import pytest

from fedsynth.site.own_evaluation import Files, evaluate_files
from fedsynth.study.study import Evaluation


@pytest.mark.parametrize(
    ("made", "word"), [(["yy", "xx", "xy", "xx"], "fail"), (["yy", "xx", "xy", "yx"], "undecided")]
)
def test_a_tiny_table_fails_if_it_is_the_real_one_in_another_order(tmp_path, made, word):
    files = Files(tmp_path / "real.csv", tmp_path / "made.csv", holdout=None)
    for path, rows in ((files.real, ["xx", "xx", "xy", "yy"]), (files.synthetic, made)):
        pd.DataFrame(map(list, rows), columns=["a", "b"]).to_csv(path, index=False)
    assert evaluate_files(files, Evaluation(), person=None).verdict.word == word
