import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from sklearn.metrics import precision_recall_fscore_support as class_scores

from evoframe import ResponseSurfaceClassifier, ResponseSurfaceRegressor
from evoframe.report import canvas, model_page

INJECTED = '<script src="//x">&amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            given = dict(attributes)
            drawing = base64.b64decode(given["src"].removeprefix("data:image/svg+xml;base64,"))
            self.pictures[given["alt"]] = " ".join(ElementTree.fromstring(drawing).itertext())

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def texts_only(monkeypatch):
    """Drawing takes most of a page's time, so write only each picture's texts."""

    def save(figure, file, **_):
        drawing = ElementTree.Element("svg")
        drawing.text = " ".join(text.get_text() for text in figure.findobj(Text))
        file.write(ElementTree.tostring(drawing))

    monkeypatch.setattr(canvas, "save", save)


def test_names_stay_text_in_the_page_and_its_plots(classifier, table, labels):
    figures, settings = pyplot.get_fignums(), matplotlib.rcParams.copy()
    page = Page(
        model_page(
            classifier,
            table,
            labels,
            title=INJECTED,
            facts={INJECTED: INJECTED},
            scores=pd.DataFrame({INJECTED: [0.25]}, [INJECTED]),
            predictions=labels.where(labels.index > 9),
            remarks=[INJECTED],
            recurrence={INJECTED: 0.8},
            command=INJECTED,
        )
    )
    assert page.tags.isdisjoint({"script", "b", "i"})
    assert page.text.count(INJECTED) == 9
    assert all(
        part in page.text for part in (classifier.equation(), "0.2500", "80%", "had not seen")
    )
    assert all(name in page.pictures["Decision boundary"] for name in ("$x$", "<b>", *set(labels)))
    assert {"ROC curve", "Calibration", "Effect of $x$", "Effect of <b>"} < set(page.pictures)
    assert (pyplot.get_fignums(), matplotlib.rcParams.copy()) == (figures, settings)


def test_a_regressor_gets_its_own_plots(regressor, table, height):
    page = Page(model_page(regressor, table, height))
    assert {"Predicted against true", "Residuals", "Response surface"} < set(page.pictures)
    assert "Confusion matrix" not in page.pictures
    assert "flatter the model" in page.text


@pytest.mark.usefixtures("texts_only")
def test_an_elm_has_trade_offs_and_no_terms(elm, table, labels):
    page = Page(model_page(elm, table, labels))
    assert {"Trade-offs found", "Importance of the inputs"} < set(page.pictures)
    assert "Worst class rate" in page.pictures["Accuracy against the worst class"]
    assert "What each term adds" not in page.pictures
    for label, *shares in zip(elm.classes_, *class_scores(labels, elm.predict(table)), strict=True):
        assert f"{label}{shares.pop()}" + "".join(f"{share:.3f}" for share in shares) in page.text


@pytest.mark.usefixtures("texts_only")
def test_a_category_that_changes_the_surface_gets_one_for_each_level(table):
    X = table[["$x$", "<b>"]].assign(smoker=["no", "no", "yes"] * 100)
    y = X["$x$"] + (9 + X["<b>"]) * (X["smoker"] == "yes")
    model = ResponseSurfaceRegressor(generations=0, random_state=0).fit(X, y)
    pictures = Page(model_page(model, X, y)).pictures
    for level in ("no", "yes"):
        assert f"Held at smoker = {level}" in pictures[f"Response surface where smoker = {level}"]


@pytest.mark.usefixtures("texts_only")
def test_a_model_of_categories_alone_has_no_boundary(table, labels):
    X = table[['a"b']]
    model = ResponseSurfaceClassifier(generations=0, random_state=0).fit(X, labels)
    assert "Decision boundary" not in Page(model_page(model, X, labels)).pictures


@pytest.mark.usefixtures("texts_only")
def test_recurrence_keeps_the_models_rare_terms_and_marks_the_others(regressor, table, height):
    own = regressor.terms_[-1]
    recurrence = {f"other {place}": 1 - place / 100 for place in range(30)} | {own: 0.2}
    text = Page(model_page(regressor, table, height, recurrence=recurrence)).text
    assert f"{own}yes20%" in text and "other 0no100%" in text
    assert "other 29" not in text and "Of 30 terms" in text


@pytest.mark.parametrize("name", ["predictions", "probabilities"])
def test_too_few_cross_validated_rows_are_refused(classifier, table, labels, name):
    with pytest.raises(ValueError, match=f"{name} has 2 rows and y 300"):
        model_page(classifier, table, labels, **{name: [0, 1]})


def test_a_trend_gets_a_forecast(texts_only):
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=90)})
    model = ResponseSurfaceRegressor(generations=0, random_state=0).fit(days, range(50, 140))
    assert "Forecast" in Page(model_page(model, days, range(50, 140))).pictures
