"""On a GPU, each kind of command on a page must work from another folder, and spoil no verdict."""

import sys
import tempfile
from pathlib import Path

import product

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from page_commands import AWKWARD, records_in, try_each_kind


def main():
    folder, all_met = Path(tempfile.mkdtemp(dir=product.FOLDER)), True
    for trial in try_each_kind(folder, {"devices": "gpu", "precisions": ["bf16"]}):
        met = trial.did_its_job and trial.left_no_trace
        all_met &= met
        print(f"{trial.kind}: exit {trial.done.returncode}: {product.verdict(met)}")
        if not met:
            print(f"did its job: {trial.did_its_job}; left no trace: {trial.left_no_trace}")
            print(trial.command, trial.done.stdout, trial.done.stderr, sep="\n")
    name = records_in(folder / AWKWARD / "first.jsonl")[0]["devices"][0]["name"]
    print(f"every kind of command, on {name}: {product.verdict(all_met)}")


if __name__ == "__main__":
    product.FOLDER.mkdir(parents=True, exist_ok=True)
    main()
