"""Runs the commands of the guides and the README, and writes their output into the pages.

    python benchmarks/guide_outputs.py --on simulated    # the parts that need a cluster
    python benchmarks/guide_outputs.py --on gpu          # the parts that one GPU can show
    python benchmarks/guide_outputs.py --on rehearsal    # those again, with small sizes and no GPU

A part of a page starts at ``<!-- output from: STAGE -->``, and runs in an empty folder. The line
below that mark says where the output came from, and is written here. In a part:

- A block whose first line is ``# NAME.yaml`` or ``# NAME.py`` is saved under that name.
- Each ``$`` line of a console block is run. It must exit 0, or N if it ends in ``# exits N``.
- Any other Python block is run, and what it prints goes into the text block that follows it.
- Other blocks, such as ``sh``, are not run.

Standard output and standard error are shown together. Output of over 20 lines keeps its first 13
and last 5. This machine's paths and name are replaced. Nothing else is changed.
"""

import argparse
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

from guide_shell import ROOT, Shell
from guide_stages import STAGES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs/guides").glob("*.md"))]
_PART = re.compile(r"<!-- output from: (\S+) -->\n.*?\n(.*?)(?=<!-- output from:|\Z)", re.DOTALL)
_BLOCK = re.compile(r"```(\w+)\n(.*?)```(\n\n```text\n.*?```)?", re.DOTALL)


def refill(page, on, folder):
    """Return the page's text with new output in the parts that run ``on`` this, and what failed."""
    failures = []

    def refill_part(part):
        name, body = part.groups()
        if name not in STAGES["simulated"] | STAGES["gpu"]:
            raise ValueError(f"{page.name}: there is no stage {name!r}")
        if name not in STAGES[on]:
            return part[0]
        shell = Shell(folder / page.stem / name)
        with STAGES[on][name](shell) as source:
            body = _BLOCK.sub(lambda block: _refill_block(block, shell), body)
        failures.extend(shell.failures)
        return f"<!-- output from: {name} -->\n*The output below is from {source}.*\n{body}"

    return _PART.sub(refill_part, page.read_text()), failures


def _refill_block(block, shell):
    language, text, printed = block.groups()
    if file := re.match(r"# (\S+\.(?:yaml|py))\n", text):
        shell.save(file[1], text)
    elif language == "console":
        commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
        text = "".join(f"$ {command}\n{_output_of(command, shell)}" for command in commands)
    elif language == "python":
        output = shortened(shell.run_python(text))
        printed = f"\n\n```text\n{output}```" if output else ""
    return f"```{language}\n{text}```{printed or ''}"


def _output_of(command, shell):
    stated = re.search(r"# exits (\d)$", command)
    return shortened(shell.run(command, int(stated[1]) if stated else 0))


def shortened(output):
    lines = [line.rstrip() for line in output.strip("\n").splitlines()]
    if len(lines) > 20:
        lines = [*lines[:13], f"[{len(lines) - 18} lines left out]", *lines[-5:]]
    return "".join(f"{line}\n" for line in lines)


def _options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pages", nargs="*", help="such as README or tune; by default all")
    parser.add_argument("--on", choices=STAGES, required=True)
    parser.add_argument(
        "--into", type=Path, help="write the pages under this folder, even if a command failed"
    )
    options = parser.parse_args()
    if unknown := set(options.pages) - {page.stem for page in PAGES}:
        parser.error(f"no such page: {', '.join(sorted(unknown))}")
    return options


def main():
    options, any_failed = _options(), False
    for page in PAGES:
        if options.pages and page.stem not in options.pages:
            continue
        started = time.monotonic()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch).resolve()
                text, failures = refill(page, options.on, folder)
        except Exception:  # The other pages are still worth the time on a GPU.
            text, failures = None, [traceback.format_exc()]
        if text and text != page.read_text() and (options.into or not failures):
            target = (options.into or ROOT) / page.relative_to(ROOT)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text)
        outcome = "FAILED" if failures else "ok"
        print(f"{page.name}: {outcome}, {time.monotonic() - started:.1f} s", flush=True)
        for failure in failures:
            print(failure, flush=True)
        any_failed |= bool(failures)
    return int(any_failed)


if __name__ == "__main__":
    sys.exit(main())
