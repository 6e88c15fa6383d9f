import json

import pytest

import fhat as fh
from fhat.cli.app import main
from tests.support import table


def run(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def opened(browser, path, **options):
    """A page with no network, and a list of what goes wrong on it."""
    page, faults = browser.new_context(offline=True, **options).new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda asked: asked.url.startswith(("file:", "data:")) or faults.append(asked)
    )
    page.goto(path.as_uri())
    return page, faults


def shown_stops(page):
    script = (
        "parts => parts.filter(p => getComputedStyle(p).display != 'none').map(p => p.dataset.stop)"
    )
    return set(page.eval_on_selector_all("[data-stop]", script))


def test_simulate_prints_what_python_gives(capsys):
    blanks = "--method", "lm", "--formula", "y ~ poly(x, {d})", "--d", "1:3"
    _, out, _ = run(capsys, "simulate", "nearly-linear", *blanks, "--repeats", 10, "--json")
    options = {"formula": "y ~ poly(x, {d})", "d": [1, 2, 3]}
    expected = fh.bias_variance("lm", "nearly_linear", 10, **options).table
    assert json.loads(out)["table"] == expected.to_dict("records")


def test_the_slider_moves_the_fits_the_cursors_and_the_figures(capsys, tmp_path, browser):
    path = tmp_path / "tradeoff.html"
    assert run(capsys, "simulate", "curved", "--df", "2,6,30", "--report", path)[0] == 0
    variance = fh.bias_variance("smooth_spline", "curved", df=[2, 6, 30]).table["variance"]
    page, faults = opened(browser, path)
    assert page.inner_text("output") == "df = 6"
    pictures = [[panel.screenshot() for panel in page.locator(".fhat-slider svg").all()]]

    page.locator("input").press("ArrowRight")
    assert (page.inner_text("output"), shown_stops(page)) == ("df = 30", {"2"})
    assert page.inner_text("dt:text-is('variance') + dd") == f"{variance[2]:.3f}"
    pictures.append([panel.screenshot() for panel in page.locator(".fhat-slider svg").all()])
    assert [before != after for before, after in zip(*pictures, strict=True)] == [True] * 3

    track = page.locator("input").bounding_box()
    page.mouse.move(track["x"] + track["width"] - 5, middle := track["y"] + track["height"] / 2)
    page.mouse.down()
    page.mouse.move(track["x"], middle)
    assert (page.inner_text("output"), shown_stops(page)) == ("df = 2", {"0"})
    assert not faults

    without_scripts, _ = opened(browser, path, java_script_enabled=False)
    assert without_scripts.inner_text("output") == "df = 6"


def test_a_slider_keeps_users_text_as_text_and_fits_a_phone(tmp_path, browser):
    odd = "</svg><script>document.title='x'</script>$\""
    scenario = fh.Scenario(
        x=lambda n, rng: rng.random((n, 2)),
        probabilities=lambda x: x[:, 0],
        classes=[odd, "b"],
        names=[odd, "b"],
        title=odd,
    )
    path = fh.report(fh.bias_variance("knn", scenario, 4, k=[1, 9]), tmp_path / "odd.html")
    page, faults = opened(browser, path, viewport={"width": 360, "height": 700})
    assert page.locator("script").count() == 1
    assert page.locator("svg text").all_text_contents().count(odd) == 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not faults


def test_describe_prints_exports_and_reports(capsys, tmp_path):
    arguments = "describe", "iris", "--columns", "Sepal.Length, Petal.Width", "--by", "Species"
    expected = fh.describe(table("iris"), ["Sepal.Length", "Petal.Width"], by="Species")
    assert run(capsys, *arguments, "--report", tmp_path / "iris.html")[1].strip() == str(expected)
    assert (tmp_path / "iris.html").read_text(encoding="utf-8").count("<img") == 4
    assert str(fh.correlations(table("iris"))) in run(capsys, "describe", "iris")[1]
    assert run(capsys, *arguments, "--format", "latex")[1].strip() == expected.to_latex().strip()
    assert json.loads(run(capsys, *arguments, "--json")[1])["table"][0]["median"] == 5.0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("simulate", "curvy"), "Did you mean `curved`"),
        (("simulate", "circle", "--method", "lm"), "does not model classes"),
        (("simulate", "curved", "--dff", "3"), "Did you mean `df`"),
        (("describe", "Auto", "--by", "orign"), "Did you mean `origin`"),
    ],
)
def test_mistakes_get_one_message(capsys, arguments, message):
    status, out, err = run(capsys, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
