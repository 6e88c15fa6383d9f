import fhat as fh
from fhat.reports.page import sections
from tests.support import table


def page_of(result):
    return {section.heading: section for section in sections(result)}


def test_a_heavy_loss_of_rows_is_not_called_none():
    auto = table("Auto")
    fit = fh.lm("mpg ~ year", auto.assign(year=auto["year"].mask(auto.index < 300)))
    (said,) = page_of(fit)["What was left out or changed"].blocks
    assert "300 of 392 rows dropped" in said.text


def test_a_tuning_curve_is_drawn_once():
    page = page_of(fh.ridge("mpg ~ weight + year", table("Auto")))
    assert [chart.title for chart in page["The fit"].charts] == ["Coefficients"]
    assert len(page["Tuning"].charts) == 1


def test_a_classifier_shows_its_held_out_mistakes_and_auc():
    fit = fh.lda("default ~ balance", table("Default")[:2000])
    expected = fh.confusion(fh.cross_validate(fit)).summary().finding
    for result in (fit, fh.compare({"lda": fit})):
        assert page_of(result)["Classes of held-out rows, by lda"].blocks[0].text == expected
    assert "see its AUC too" in page_of(fit)[""].finding
