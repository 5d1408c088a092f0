"""The devices of imported results: which results share one, and which product it is."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from runner.formats.reading import Source
from runner.model.device import DeviceInfo
from runner.model.rows import Row
from runner.planning.architectures import canonical_arch, kind_of, product_words
from runner.planning.roofline import Roofline, roofline_by_name

#: Two results that agree in these are one measurement made twice, as far as a log can show.
_IDENTITY = ("host", "device", "case_id", "label", "library", "algorithm", "kernel", "status")


#: Words of a name that show a part of a card, or a card with other figures than its namesake.
_VARIANTS = frozenset({"mig", "nvl", "pcie", "vf"})


@lru_cache(maxsize=64)
def data_sheet(arch: str | None, name: str | None) -> Roofline | None:
    """Return the limits of the product that a file names, or None if they are in any doubt."""
    arch = canonical_arch(arch or "")
    if not name or canonical_arch(name) != arch or not (kind := kind_of(arch)):
        return None
    sheet = roofline_by_name(DeviceInfo(kind, arch), name)
    if sheet is None:
        return None
    own, listed = set(product_words(name)), set(product_words(sheet.device.name))
    return sheet if listed <= own and not (own - listed) & _VARIANTS else None


class Devices:
    """The devices of the results so far."""

    def __init__(self) -> None:
        #: By host, the index that each model got whose results name none.
        self._numbered: dict[str, dict[tuple[object, ...], int]] = {}
        self._archs: dict[tuple[str, int], str] = {}
        self._measured: set[tuple[object, ...]] = set()

    def place(self, row: Row, known: Mapping[str, Any], source: Source, line: int) -> None:
        """Give a result its ``device``. ``known`` is what its file says of it."""
        model = row["arch"], row["device_name"], row.get("units")
        if "device" not in known and any(model):
            numbered = self._numbered.setdefault(row["host"], {})
            row["device"] = numbered.setdefault(model, len(numbered))
            if len(numbered) > 1:
                for (arch, name, _), index in numbered.items():
                    source.remarks.state(f"device {index} in the log is {name or arch}")
        slot = row["host"], row["device"]
        identity = known.get("timestamp"), *(row[key] for key in _IDENTITY)
        if row["arch"] and self._archs.setdefault(slot, row["arch"]) != row["arch"]:
            source.remarks.change(
                line,
                f"device {row['device']} is {row['arch']} here, and {self._archs[slot]} before; "
                "import each machine's files to a log of its own, with --host",
            )
        elif identity in self._measured:
            source.remarks.change(
                line,
                "an earlier result has the same case and device; if they are from different GPUs, "
                "import each to a log of its own, with --host",
            )
        self._measured.add(identity)
