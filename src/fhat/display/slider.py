"""Charts with a slider, which needs no network and no running Python.

Each chart is drawn once, with the marks of every stop. The page's script only shows one stop's
marks and hides the others; without scripts, the page shows the starting stop.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from xml.etree import ElementTree

from fhat.display.chart import Axes, Chart, Mark

_STOP = "fhat-stop-"


@dataclass(frozen=True, eq=False)
class Frames:
    """A list of marks for each stop of a slider."""

    stops: Sequence[Sequence[Mark]]

    def draw(self, axes: Axes) -> None:
        for stop, marks in enumerate(self.stops):
            earlier = set(axes.get_children())
            for mark in marks:
                mark.draw(axes)
            for artist in set(axes.get_children()) - earlier:
                artist.set_gid(f"{_STOP}{stop}")
                if stop:  # One stop speaks for all in the legend.
                    artist.set_label("")


@dataclass(frozen=True, eq=False)
class Slider:
    label: str
    stops: Sequence[str]  # what each is called
    charts: Sequence[Chart]  # their `Frames` move
    readings: Mapping[str, Sequence[str]]  # figures to show, with a text for each stop
    start: int = 0

    def __html__(self) -> str:
        """The markup, with its script. A page's security policy must allow `script_source()`."""
        from fhat.display.html import templates

        pictures = [_inline_svg(chart, self.start) for chart in self.charts]
        template = templates().get_template("slider.html")
        return template.render(slider=self, pictures=pictures, script=_script())

    _repr_html_ = __html__

    def __repr__(self) -> str:
        return f"<slider from {self.stops[0]} to {self.stops[-1]}, for a notebook or a report>"


@cache
def _script() -> str:
    return (resources.files("fhat.display") / "templates" / "slider.js").read_text("utf-8")


def script_source() -> str:
    """For `script-src`: it allows the slider's script, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()}'"


def _inline_svg(chart: Chart, start: int) -> str:
    from fhat.display.figure import to_figure

    root = ElementTree.fromstring(to_figure([chart]).to_bytes("svg"))
    for element in list(root.iter()):
        # HTML knows SVG without namespaces, and a style sheet in it would style the whole page.
        element[:] = [child for child in element if not child.tag.endswith(("style", "metadata"))]
        element.tag = element.tag.rpartition("}")[2]
        element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        if element.tag == "g" and (name := element.attrib.pop("id", "")).startswith(_STOP):
            element.set("data-stop", stop := name.removeprefix(_STOP))
            element.set("display", "inline" if stop == str(start) else "none")
    description = f"{chart.title}: {chart.y_label} against {chart.x_label}"
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return ElementTree.tostring(root, encoding="unicode")
