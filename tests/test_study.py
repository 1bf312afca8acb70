from importlib.resources import files
from pathlib import Path

import pytest

from fedsynth.errors import Refusal
from fedsynth.study.loading import Overrides, load_study
from fedsynth.study.names import column_by_name

SITES = "sites: {a: {data: a.csv}}\n"


def loaded(text, **overrides):
    Path("studies").mkdir(exist_ok=True)
    Path("studies/study.yaml").write_text(text)
    return load_study([Path("studies/study.yaml")], Overrides(**overrides))


def test_labels_stay_as_typed_and_paths_are_relative_to_the_study(tmp_path):
    study = loaded(SITES + "columns: {x: {type: category, values: [no, 007, 1.50, null]}}\nprivacy: {delta: 1e-9}")
    assert study.columns["x"].values == ("no", "007", "1.50", "null")
    assert (study.privacy.epsilon, study.privacy.delta) == (1, 1e-9)
    assert study.sites["a"].data == tmp_path / "studies/a.csv"


def test_options_replace_the_studys_values(tmp_path):
    study = loaded(
        SITES + "method: {name: m, rounds: 3}\nrows: 9", epsilon="off", holdout=0, method="m", data=Path("d")
    )
    assert (study.privacy.epsilon, study.evaluation.holdout, study.rows) == (None, 0, 9)
    assert study.method.model_extra == {"rounds": "3"}
    assert study.sites["a"].data == tmp_path / "d/a.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", '"sites" is missing'),
        ("sites: [", "not valid YAML"),
        (SITES + "rows: 1\nrows: 2", "line 3"),
        (SITES + "privacy: {epsilom: 2}", 'unknown key "epsilom" under privacy. Did you mean "epsilon"'),
        (SITES + "privacy: {epsilon: 0}", "privacy.epsilon: give a number"),
        (SITES + "privacy: {epsilon: }", "privacy.epsilon: give a number"),
        (SITES + "privacy: {epsilon: nan}", "privacy.epsilon: give a number"),
        (SITES + "privacy: {delta: 0.5}", "privacy.delta should be less"),
        (SITES + "privacy: {max_rows_per_person: 2}", "need `person`"),
        (SITES + "columns: {age: {type: integer, min: 9, max: 1}}", "columns.age: min"),
        (SITES + "columns: {age: {type: number}}", 'columns.age has the type "number"'),
        (SITES + "columns: {age: {min: 1}}", "Give the column a `type`"),
        (SITES + "reviewed: false", "is a draft"),
        ("sites: {../up: {data: a.csv}}", "may hold only"),
        ("sites: [leeds, St Gallen]", '"St Gallen" may hold only letters without accents, digits, "_"'),
        ("sites: {a: {data: a.csv}, b: {data: ./a.csv}}", "count twice"),
    ],
)
def test_a_mistake_is_named_in_one_line(text, message):
    with pytest.raises(Refusal, match=message) as refusal:
        loaded(text)
    assert "\n" not in str(refusal.value)


def test_files_become_sites_named_after_them():
    def names(*paths):
        return list(load_study([Path(path) for path in paths], Overrides()).sites)

    assert names("x/leeds.csv.gz", "St. Gallen (2).csv") == ["leeds", "St. Gallen _2_"]
    assert names("leeds/data.csv", "basel/data.csv") == ["leeds", "basel"]
    with pytest.raises(Refusal, match="each file once"):
        names("a.csv", "a.csv")


def test_only_a_whole_name_marks_an_id_or_personal_details():
    expected = {
        "id": ["ID", "patientId", "patient_nbr", "encounter_id"],
        "drop": ["Name", "first_name", "E-Mail"],
        "unknown": ["admission_type_id", "drug_name", "driving_hours", "valid", "visit_number"],
    }
    for kind, names in expected.items():
        assert {column_by_name(name).type for name in names} == {kind}


@pytest.mark.parametrize(("name", "sites", "columns"), [("adult", 5, 15), ("heart", 4, 14), ("demo", 4, 11)])
def test_the_ready_studies_load(name, sites, columns):
    study = load_study([Path(str(files("fedsynth.pipelines") / f"{name}.yaml"))], Overrides())
    assert (len(study.sites), len(study.columns)) == (sites, columns)
