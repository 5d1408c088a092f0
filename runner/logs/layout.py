"""The names in a submission's folder, and the checksums that guard its frozen job."""

import hashlib
from pathlib import Path

FROZEN_FOLDER = "job"
FROZEN_JOB = f"{FROZEN_FOLDER}/job.yaml"
#: What a task needs to know beyond its command line: ``checksums`` and ``baseline``. Unlike
#: submission.json, it never changes once a task may be running.
INPUTS_FILE = "inputs.json"
TASK_SCRIPT = "task.sbatch"
AFTER_SCRIPT = "after.sbatch"
#: Slurm's output for each task.
OUTPUT_FOLDER = "slurm"
AFTER_OUTPUT = "after.out"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def frozen_checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each frozen file, by its path within the submission's folder."""
    files = sorted(path for path in (folder / FROZEN_FOLDER).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): checksum(path) for path in files}
