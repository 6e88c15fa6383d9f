"""Runs one page, and prints its output: `python -m manual.preview PAGE FOLDER_FOR_PICTURES`."""

import sys
from pathlib import Path

from manual.pages import run_page

page, folder = map(Path, sys.argv[1:])
folder.mkdir(parents=True, exist_ok=True)
for number, output in enumerate(run_page(page.read_text(encoding="utf-8")), 1):
    print(f"--- {number}\n{output.text}")
    if output.picture:
        picture = folder / f"{page.stem}-{number}.png"
        picture.write_bytes(output.picture)
        print(picture)
