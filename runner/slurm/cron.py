"""The crontab line that repeats a submission every night."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

#: Cron's own PATH.
_FOUND_BY_CRON = ("/usr/bin", "/bin")
#: The variables that submit needs, and that cron does not set.
_CARRIED = (
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS"),
    *("SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "PYTHONPATH"),
)


def cron_line(arguments: Sequence[str], output: str) -> str | None:
    """Return a line that runs ``submit`` with these arguments, in this folder, at 22:00.

    It appends to the file ``output``. Returns None if an argument cannot stand on a crontab line.
    """
    words = [f"{name}={shlex.quote(os.environ[name])}" for name in _CARRIED if name in os.environ]
    sbatch = shutil.which("sbatch")
    if sbatch and (folder := str(Path(sbatch).absolute().parent)) not in _FOUND_BY_CRON:
        words.append(f"PATH={shlex.quote(folder)}:$PATH")
    words.append(shlex.join([sys.executable, "-P", "-m", "runner", "submit", *arguments]))
    command = f"cd {shlex.quote(str(Path.cwd()))} && {' '.join(words)} >>{shlex.quote(output)} 2>&1"
    # To cron, a bare % ends the command, even inside quotes. Crons differ on a backslash before it.
    if not command.isprintable() or "\\%" in command:
        return None
    return "0 22 * * * " + command.replace("%", "\\%")
