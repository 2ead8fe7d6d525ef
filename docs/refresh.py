"""Run the given pages, and rewrite the output and the picture that follow each block of code.

python docs/refresh.py docs/tutorial.md docs/tables.md
"""

import io
import os
import re
import sys
import tempfile
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import matplotlib.pyplot as plt

BLOCK = re.compile(
    r"^(?P<fence>```python\n(?P<code>.*?)^```\n)"
    r"(?P<output>\n```text\n.*?^```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<path>[^)]+)\))?",
    re.MULTILINE | re.DOTALL,
)
WIDTH = 88  # as the reports are printed


def refresh(page):
    names = {"__name__": "__main__"}

    def run(block):
        with redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], names)
        if block["image"]:
            plt.savefig(page.parent / block["path"], dpi=100, bbox_inches="tight")
        plt.close("all")
        lines = printed.getvalue().splitlines()
        text = "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="  ") for line in lines)
        output = f"\n```text\n{text}\n```\n" if block["output"] else ""
        return block["fence"] + output + (block["image"] or "")

    page.write_text(BLOCK.sub(run, page.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    pages, start = [Path(name).resolve() for name in sys.argv[1:]], Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # some pages write files
        for page in pages:
            refresh(page)
        os.chdir(start)
