"""Compares the pinned outputs with an earlier commit's, or stores their fingerprints.

PYTHONPATH=tests:benchmarks python -m pinned --against HEAD~3
PYTHONPATH=tests:benchmarks python -m pinned --store
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from pinned.inputs import write_inputs
from pinned.outputs import fingerprint
from support import ROOT

STORED = ROOT / "tests/pinned/fingerprints.json"


def outputs_of(tree, folder, *flags):
    """The outputs of the product in ``tree``, on inputs that are written to ``folder``."""
    folder.mkdir()
    write_inputs(folder)
    env = os.environ | {"PYTHONPATH": f"{tree}:{ROOT / 'tests'}"}
    command = [sys.executable, "-P", "-m", "pinned.outputs", *flags]
    subprocess.run(command, cwd=folder, env=env, check=True)
    return json.loads((folder / "outputs.json").read_text())


def compare_with(commit, scratch):
    """Print where each output first differs from the commit's. Returns how many differ."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    (scratch / "tree").mkdir()
    subprocess.run(["tar", "-x"], cwd=scratch / "tree", input=archive.stdout, check=True)
    before = outputs_of(scratch / "tree", scratch / "before", "--local")
    after = outputs_of(ROOT, scratch / "after", "--local")
    differing = [name for name in before | after if before.get(name) != after.get(name)]
    for name in differing:
        old, new = before.get(name, ""), after.get(name, "")
        start = max(0, len(os.path.commonprefix([old, new])) - 120)  # noqa: RUF071
        print(f"{name}\n  was {old[start : start + 300]!r}\n  now {new[start : start + 300]!r}")
    size = sum(map(len, after.values()))
    print(f"{len(differing)} of {len(after)} outputs ({size / 1e6:.0f} MB) differ from {commit}")
    return len(differing)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--against", metavar="COMMIT", help="compare byte for byte")
    action.add_argument("--store", action="store_true", help="accept today's outputs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.against:
            sys.exit(1 if compare_with(options.against, Path(scratch)) else 0)
        outputs = outputs_of(ROOT, Path(scratch, "now"))
        stored = {name: fingerprint(text) for name, text in outputs.items()}
        STORED.write_text(json.dumps(stored, indent=1) + "\n")


if __name__ == "__main__":
    main()
