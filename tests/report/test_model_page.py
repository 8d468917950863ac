import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pandas as pd
from matplotlib import pyplot

from evoframe import ResponseSurfaceClassifier
from evoframe.report import model_page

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
            recurrence={INJECTED: 0.8},
            command=INJECTED,
        )
    )
    assert page.tags.isdisjoint({"script", "b", "i"})
    assert page.text.count(INJECTED) == 8
    assert all(
        part in page.text for part in (classifier.equation(), "0.2500", "80%", "had not seen")
    )
    assert all(name in page.pictures["Decision boundary"] for name in ("$x$", "<b>", *set(labels)))
    assert len(page.pictures) == 6
    assert (pyplot.get_fignums(), matplotlib.rcParams.copy()) == (figures, settings)


def test_a_regressor_gets_its_own_plots(regressor, table, height):
    page = Page(model_page(regressor, table, height))
    assert {"Predicted against true", "Response surface"} < set(page.pictures)
    assert "Confusion matrix" not in page.pictures
    assert "flatter the model" in page.text


def test_an_elm_has_trade_offs_and_no_terms(elm, table, labels):
    pictures = Page(model_page(elm, table, labels)).pictures
    assert "Trade-offs found" in pictures
    assert "What each term adds" not in pictures


def test_a_model_of_categories_alone_has_no_boundary(table, labels):
    X = table[['a"b']]
    model = ResponseSurfaceClassifier(generations=1, random_state=0).fit(X, labels)
    assert "Decision boundary" not in Page(model_page(model, X, labels)).pictures
