"""Remakes demo.svg from a real `autopilot demo`, and prints that run's receipt.

Usage: python3 docs/demo.py PATH_TO_AUTOPILOT
"""

import os
import re
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path
from typing import NamedTuple

# In pixels. A monospace letter is about 0.6 of its font's size wide.
FONT, LINE, MARGIN = 13, 18, 16
LETTER = 0.62 * FONT

# By the terminal's code for each.
STYLES = {
    "0": 'fill="#e6edf3"',
    "1": 'fill="#ffffff" font-weight="bold"',
    "2": 'fill="#9aa4af"',
    "32": 'fill="#56d364"',
    "33": 'fill="#e3b341"',
}
CODE = re.compile(r"\x1b\[(\d+)m")


class Line(NamedTuple):
    text: str
    style: str


def run_demo(program: Path) -> list[Line]:
    with tempfile.TemporaryDirectory() as home:
        demo = subprocess.run(
            [program, "demo"],
            env={"PATH": os.environ["PATH"], "HOME": home, "CLICOLOR_FORCE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
    if demo.returncode != 0:
        sys.exit(f"{demo.stdout}error: the demo exited {demo.returncode}")
    lines, style = [], "0"
    for raw in demo.stdout.splitlines():
        # A style covers whole lines, and may go on into the next.
        codes = [style, *CODE.findall(raw)]
        lines.append(Line(CODE.sub("", raw), codes[1] if CODE.match(raw) else style))
        style = codes[-1]
    return lines


def between(lines: list[Line], first: str, after: str) -> list[Line]:
    def find(start: str) -> int:
        for n, line in enumerate(lines):
            if line.text.lstrip().startswith(start):
                return n
        sys.exit(f"error: no line of the demo starts with {start!r}")

    return [line for line in lines[find(first) : find(after)] if line.text]


def picture(lines: list[Line]) -> str:
    width = round(max(len(line.text) for line in lines) * LETTER) + 2 * MARGIN
    height = len(lines) * LINE + 2 * MARGIN
    texts = "\n".join(
        f'<text x="{MARGIN}" y="{MARGIN + FONT + n * LINE}" {STYLES[line.style]}'
        f' xml:space="preserve">{escape(line.text)}</text>'
        for n, line in enumerate(lines)
    )
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" \
viewBox="0 0 {width} {height}" role="img" font-size="{FONT}" \
font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace">
<title>Output of autopilot demo</title>
<rect width="100%" height="100%" rx="8" fill="#161b22"/>
{texts}
</svg>
"""


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    lines, gap = run_demo(Path(sys.argv[1]).resolve()), Line("…", "2")
    shown = [
        Line("$ autopilot demo", "1"),
        gap,
        *between(lines, "Implement", "task 2 of"),
        gap,
        *between(lines, "Deliver", "Delivered"),
    ]
    Path(__file__).with_suffix(".svg").write_text(picture(shown), encoding="utf-8")
    for line in between(lines, "A shop", "### Criteria"):
        print(line.text)


if __name__ == "__main__":
    main()
