"""Summaries as HTML. Jinja2 escapes every value, so users' text stays text."""

from functools import cache

import jinja2
from markupsafe import Markup, escape

from fhat.display.numbers import cells, number
from fhat.display.values import Summary


def _prose(text: str) -> Markup:
    """Show the `names` of a sentence as code."""
    parts = text.split("`")
    if len(parts) % 2 == 0:
        return escape(text)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if at % 2 else part for at, part in enumerate(parts))


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fhat.display"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "cells": cells,
        "number": number,
        "prose": _prose,
        "kind": lambda block: type(block).__name__,
    }
    return environment


def render(summary: Summary) -> str:
    """A fragment, for a notebook."""
    return templates().get_template("summary.html").render(summary=summary)
