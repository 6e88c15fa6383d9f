"""MkDocs hooks: put each fence's output below it, and write the reference from the docstrings."""

import base64
import html
import sys
from pathlib import Path

from mkdocs.structure.files import File

sys.path.insert(0, str(Path(__file__).parent.parent))

from manual.pages import FENCE, run_page
from manual.reference import reference_page

_OUTPUT_STYLE = "font-size:.72em;line-height:1.35;overflow-x:auto;padding:0 1em"


def on_files(files, config):
    files.append(File.generated(config, "reference.md", content=reference_page()))


def on_page_markdown(markdown, **_):
    outputs = iter(run_page(markdown))

    def with_output(fence):
        output, parts = next(outputs), [fence[0]]
        if output.text:
            parts.append(f'<pre style="{_OUTPUT_STYLE}">{html.escape(output.text)}</pre>')
        if output.picture:
            source = f"data:image/png;base64,{base64.b64encode(output.picture).decode()}"
            parts.append(f'<p><img src="{source}" alt="The picture from the code above"></p>')
        return "\n\n".join(parts)

    return FENCE.sub(with_output, markdown)
