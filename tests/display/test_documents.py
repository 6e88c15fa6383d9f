import pandas as pd
import pytest

from fhat.display import latex, markdown
from fhat.display.values import Doubt, Facts, Summary, Table, Text, Verbatim

HOSTILE = "# <img src=x> | [a](http://b.c) *e* $f$ \\input{g} % h_i & j\n---\x1b"


def summary_of(text):
    table = Table(pd.DataFrame({text: [text], "n": [-1.5]}), text, text)
    blocks = [Text(text), Doubt(text), Facts({text: text}, text), table]
    return Summary(text, blocks, text)


def test_markdown_shows_text_as_it_was_given():
    parser = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable("table")
    tokens = parser.parse(markdown.render(summary_of(HOSTILE)))
    plain = parser.parse(markdown.render(summary_of("plain")))
    assert [token.type for token in tokens] == [token.type for token in plain]
    for ours, theirs in zip(tokens, plain, strict=True):
        shown = HOSTILE.replace("\n", "\\n").replace("\x1b", "\\x1b")
        expected = [child.content.replace("plain", shown) for child in theirs.children or []]
        assert [child.content for child in ours.children or []] == expected


def test_a_code_block_cannot_be_closed_from_inside():
    assert markdown.block(Verbatim("```\n<b>")) == "````\n```\n<b>\n````"
    assert r"\end{verbatim}" not in latex.block(Verbatim(r"\end{verbatim}"))


def test_latex_keeps_its_structure():
    escaped = latex.escape(HOSTILE)
    assert latex.render(summary_of(HOSTILE)) == latex.render(summary_of("zz")).replace(
        "zz", escaped
    )
    assert escaped == (
        r"\# \textless{}img src=x\textgreater{} \textbar{} {[}a{]}(http://b.c) {*}e{*} \$f\$ "
        r"\textbackslash{}input\{g\} \% h\_i \& j\textbackslash{}n-{}-{}-\textbackslash{}x1b"
    )


def test_names_in_a_sentence_are_code():
    assert markdown.block(Text("`a_b` is 1*2")) == r"`a_b` is 1\*2"
    assert latex.block(Text("`a_b` is 5%")) == r"\texttt{a\_b} is 5\%"
