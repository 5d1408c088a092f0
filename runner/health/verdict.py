"""What a check found, the exit code that follows, and the one line that says it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from runner.errors import ExitCode
from runner.model.device import DeviceInfo
from runner.model.rows import Row
from runner.model.table import Table
from runner.words import counted, plain_text

#: The longest verdict line.
LINE_CHARACTERS = 160


class Weight(Enum):
    """What an observation does to the verdict."""

    #: The node is unfit.
    FAULT = "fault"
    #: Something that was asked for could not be judged, so the node cannot be called fit.
    GAP = "gap"
    #: The node may be fit, and the verdict line says this too.
    CAVEAT = "caveat"
    #: It is told only below the verdict line.
    REMARK = "remark"


#: The names are in the JSON. The first kind that was observed leads the verdict line.
KINDS = Table(
    "kind of observation",
    {
        **dict.fromkeys(
            ("missing", "driver", "wrong", "check_kernels", "memory_errors", "hang", "crash"),
            Weight.FAULT,
        ),
        **dict.fromkeys(("bits", "slow"), Weight.FAULT),
        **dict.fromkeys(
            ("unfinished", "cannot_run", "unseen", "busy", "unconfirmed", "no_reference"),
            Weight.GAP,
        ),
        **dict.fromkeys(("strained", "not_judged", "not_saved"), Weight.CAVEAT),
        "note": Weight.REMARK,
    },
)
_WORDS = {ExitCode.OK: "fit", ExitCode.FINDINGS: "unfit", ExitCode.CANNOT_RUN: "unknown"}


@dataclass(frozen=True, slots=True)
class Observation:
    """One thing that a check found. A kind that is not in ``KINDS`` raises UnknownNameError."""

    kind: str
    #: A few words for the verdict line. GPUs with the same words are named together.
    brief: str
    #: The evidence, and what to do.
    detail: str = ""
    gpu: DeviceInfo | None = None

    def __post_init__(self) -> None:
        KINDS[self.kind]  # Raises for an unknown kind.

    @property
    def weight(self) -> Weight:
        return KINDS[self.kind]

    def __str__(self) -> str:
        text = f"{self.brief}: {self.detail}" if self.detail else self.brief
        return f"{gpu_name(self.gpu)} {text}" if self.gpu else text

    def as_row(self) -> Row:
        return {
            "kind": self.kind,
            "weight": self.weight.value,
            "device": self.gpu.index if self.gpu else None,
            "bus_id": self.gpu.bus_id if self.gpu else None,
            "text": str(self),
        }


@dataclass(frozen=True, slots=True)
class Verdict:
    """The outcome of a check, or its state so far."""

    observations: tuple[Observation, ...]
    #: The GPUs that were to be checked.
    gpus: tuple[DeviceInfo, ...] = ()
    log: str | None = None

    @property
    def exit_code(self) -> ExitCode:
        """A fault outranks a gap: one bad GPU makes the node unfit, whatever the others are."""
        weights = {each.weight for each in self.observations}
        if Weight.FAULT in weights:
            return ExitCode.FINDINGS
        if Weight.GAP in weights:
            return ExitCode.CANNOT_RUN
        return ExitCode.OK

    @property
    def ranked(self) -> list[Observation]:
        """The observations, each once, the weightiest first."""
        order = list(KINDS)
        return sorted(dict.fromkeys(self.observations), key=lambda each: order.index(each.kind))

    @property
    def line(self) -> str:
        """The verdict as a drain reason: short, and with nothing that a shell gives meaning to."""
        weight, parts = Weight.CAVEAT, []
        if self.exit_code == ExitCode.OK:
            passed = f"{counted(len(self.gpus), 'GPU')} passed"
            parts.append(passed if self.gpus else "nothing was checked")
        else:
            weight = self.ranked[0].weight
        alike: dict[str, list[Observation]] = {}
        for each in self.ranked:
            if each.weight is weight:
                alike.setdefault(each.brief, []).append(each)
        parts += [self._phrase(members) for members in alike.values()]
        return _fitted(_WORDS[self.exit_code], [plain_text(part) for part in parts])

    def as_row(self) -> Row:
        """Return what ``check --format json`` prints."""
        return {
            "verdict": _WORDS[self.exit_code],
            "line": self.line,
            "exit_code": int(self.exit_code),
            "gpus": [
                {"device": gpu.index, "bus_id": gpu.bus_id, "uuid": gpu.uuid, "name": gpu.name}
                for gpu in self.gpus
            ],
            "observations": [each.as_row() for each in self.ranked],
            "log": self.log,
        }

    def _phrase(self, alike: Sequence[Observation]) -> str:
        """Return the brief that these observations share, after the GPUs that it is about."""
        gpus = {each.gpu.index: each.gpu for each in alike if each.gpu}
        brief = alike[0].brief
        if not gpus or (len(self.gpus) == 1 and self.exit_code == ExitCode.OK):
            return brief
        if len(gpus) == 1:
            return f"{gpu_name(*gpus.values())} {brief}"
        if len(gpus) == 2:
            return f"{' and '.join(gpu_name(gpus[index]) for index in sorted(gpus))}: {brief}"
        if len(gpus) == len(self.gpus):
            return f"all {len(gpus)} GPUs: {brief}"
        return f"GPUs {','.join(map(str, sorted(gpus)))}: {brief}"


def gpu_name(gpu: DeviceInfo) -> str:
    """Return ``GPU 2 (0000:43:00.0)``."""
    return f"GPU {gpu.index} ({gpu.bus_id})" if gpu.bus_id else f"GPU {gpu.index}"


def _fitted(word: str, parts: Sequence[str]) -> str:
    """Return a line of as many parts as fit, which says how many it leaves out."""
    for count in range(len(parts), 0, -1):
        line = f"{word}: {'; '.join(parts[:count])}"
        more = f"; and {len(parts) - count} more" if count < len(parts) else ""
        if len(line + more) <= LINE_CHARACTERS:
            return line + more
    return f"{line[: LINE_CHARACTERS - len(more) - 3]}...{more}"
