import numpy as np
import pandas as pd
import pytest

import fhat as fh
from tests.support import table

COLUMN = "<img src=x onerror=document.title=1>"
LEVELS = ["<script>document.title=2</script>", "$\\frac{a$ & </td>", "{{ 7 * 7 }}"]


def marked_up():
    random = np.random.default_rng(0)
    data = pd.DataFrame({COLUMN: random.normal(size=60), "</style>g": LEVELS * 20})
    data["y"] = data[COLUMN] + random.normal(size=60)
    data.loc[3, "y"] = np.nan
    return data


RESULTS = {
    "fit": lambda data: fh.lm("y ~ .", data),
    "classes": lambda data: fh.lda("`</style>g` ~ .", data),
    "tree": lambda data: fh.tree("`</style>g` ~ .", data, leaves=3),
    "compare": lambda data: fh.compare("y ~ .", data, ["lm", "knn"]),
    "describe": lambda data: fh.describe(data, by="</style>g"),
    "bootstrap": lambda data: fh.bootstrap(fh.lm("y ~ .", data), repeats=50),
}


@pytest.mark.parametrize("name", RESULTS)
def test_markup_stays_text_and_the_page_fits_a_phone(browser, tmp_path, name):
    path = fh.report(RESULTS[name](marked_up()), tmp_path / "page.html")
    page, requests = browser.new_page(viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.title() == page.inner_text("h1")
    assert COLUMN in page.inner_text("main") and LEVELS[2] in page.inner_text("main")
    assert page.locator("script, img[onerror]").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator("h1 + .finding").count() == 1


def test_a_fits_page_tells_what_was_found_dropped_and_run(browser, tmp_path):
    fit = fh.knn("Salary ~ Hits + Years", table("Hitters"), k=[3, 9], rule="1se", seed=4)
    page = browser.new_page()
    page.goto(fh.report(fit, tmp_path / "page.html").as_uri())
    assert "On rows that it has not seen" in page.inner_text(".finding")
    assert "59 of 322 rows dropped" in page.inner_text("main")
    call = "fh.knn('Salary ~ Hits + Years', data, k=[3, 9], rule='1se', seed=4)"
    assert call in page.inner_text("pre.code")
    assert f"numpy {np.__version__}" in page.inner_text("main")
    assert page.pdf().startswith(b"%PDF")
