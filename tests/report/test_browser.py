"""The page as people meet it: on a phone, on a desk and on paper."""

import shutil

import pandas as pd
import pytest

from evoframe.report import model_page
from evoframe.report.document import Table
from evoframe.report.formats import page as lay_out

pytestmark = pytest.mark.slow

FACTS = {"Cross-validation": "5 folds", "Data": "/" + "a_long_path" * 20}


@pytest.fixture(scope="module")
def html(classifier, table, labels):
    scores = pd.DataFrame({"model": [0.9], "majority baseline": [0.5]}, ["Worst class rate"])
    return model_page(classifier, table, labels, facts=FACTS, scores=scores, command="fit " * 60)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, programs), None)):
        pytest.skip("Chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.mark.parametrize(("width", "in_a_row"), [(360, 1), (768, 2), (1400, 3)])
def test_the_page_fits_the_screen_and_loads_nothing(browser, html, tmp_path, width, in_a_row):
    (file := tmp_path / "report.html").write_text(html, "utf-8")
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())

    def boxes(selector):
        return [element.bounding_box() for element in page.locator(selector).all()]

    assert not complaints
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert all(box["width"] > 280 and box["x"] + box["width"] <= width for box in boxes("img"))
    thirds = boxes(".third img")
    assert sum(box["y"] == thirds[0]["y"] for box in thirds) == min(in_a_row, len(thirds))
    assert all(box["width"] > 100 for box in boxes(".facts th"))


def test_a_long_name_pushes_no_number_out_of_view(browser):
    row = ["South_and_West_of_Iowa_State_University" * 2, *["−7.81e-05 to −5.62e-05"] * 4]
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.set_content(lay_out("Prices", "", [Table("Coefficients", [*"abcde"], [row])]))
    assert page.locator(".scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_printed_page_keeps_words_whole_and_pictures_on_the_paper(html):
    try:
        import weasyprint
    except (ImportError, OSError):
        pytest.skip("WeasyPrint, or the Pango that it needs, is not installed")
    lines, pictures = [], []
    for page in weasyprint.HTML(string=html).render().pages:
        for box in page._page_box.descendants():
            if hasattr(box, "text"):
                lines.append(box.text)
            elif box.element_tag == "img":
                pictures.append(box.width)
                assert box.position_y + box.height <= page.height
            else:
                continue
            assert box.position_x + box.width <= page.width
    assert {"Cross-validation", "Estimator", "Worst class rate"} <= set(lines)
    assert len(pictures) == html.count("<img") and min(pictures) > 190
