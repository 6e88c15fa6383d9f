import pytest

from manual.pages import FENCE, run_page
from manual.reference import public_items, reference_page
from tests.support import TESTS

ROOT = TESTS.parent
REFERENCE = reference_page()
PAGES = {
    str(path.relative_to(ROOT)): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if FENCE.search(text)])
def test_every_page_runs(page):
    assert len(run_page(PAGES[page])) == len(FENCE.findall(PAGES[page]))


def test_a_fence_shows_what_it_prints_and_its_last_expression():
    page = "```python\nx = 2\n```\n\n```py\nnot run\n```\n\n```python\nprint('a')\nx * 3\n```\n"
    assert [output.text for output in run_page(page)] == ["", "a\n6"]


@pytest.mark.parametrize(("name", "value"), [pytest.param(*i, id=i[0]) for i in public_items()])
def test_every_public_name_is_in_the_reference_with_its_docstring(name, value):
    assert value.__doc__
    assert f"## {name}\n" in REFERENCE
