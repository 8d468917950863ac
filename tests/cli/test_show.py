import pytest

import evoframe

QUICK = "--generations 0 --population 6 --folds 0 --out model.json"


@pytest.fixture
def model(cli, fit):
    fit()
    return evoframe.load("model.json")


def test_each_format_is_the_models_own(cli, model):
    assert cli("show model.json").out.strip() == model.summary()
    assert cli("show model.json --format latex").out.strip() == model.equation("latex")
    assert cli("show model.json --precision 2").out.strip() == model.equation(precision=2)
    assert cli("show model.json --json").json["terms"] == model.terms_


def test_the_python_stands_alone_and_predicts_alike(cli, model, people):
    module = {}
    exec(cli("show model.json --format python").out, module)
    predicted = [module["predict"](row) for row in people.to_dict("records")]
    assert predicted == cli("predict model.json people.csv").table["prediction"].tolist()


def test_another_row_of_the_front(cli, model):
    listed = cli("show model.json --front").out
    assert all(equation in listed for equation in model.front_["equation"])
    assert cli("show model.json --terms 1 --json").json["n_terms"] == 1
    assert cli("predict model.json people.csv --terms 1").table["prediction"].nunique() == 1
    assert "Its sizes are" in cli("show model.json --terms 999").err


def test_an_elm_has_a_summary_and_no_equation(cli):
    cli(f"fit iris --model elm --hidden 5 {QUICK}")
    assert "hidden units" in cli("show model.json").out
    ended = cli("show model.json --format python")
    assert ended.code == 1 and "no equation" in ended.err
