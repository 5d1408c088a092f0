"""The orders in which libraries want their scales, and the copies that are kept in those orders.

The checks read only the row-major scales that these copies are made from. So a mistake here gives
a ``wrong`` result.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from runner.backends.base import Addresses
from runner.devices.base import Array, Device
from runner.model.footprint import ALIGNMENT
from runner.model.operands import Operand
from runner.model.precision import TYPES

#: cuBLASLt wants even a single scale on such a boundary.
SCALE_ALIGNMENT = 16


@dataclass(frozen=True, slots=True)
class ScaleLayout:
    """One order of a matrix of scales."""

    #: The ``scale_layout`` of logs.
    name: str
    #: Takes the scales by row and block of k. Returns an array whose row-major order is this one.
    arrange: Callable[[Array], Array]


def _padded(scales: Array, rows: int, blocks: int) -> Array:
    """Return the scales with zeros after them, up to multiples of so many rows and blocks."""
    return np.pad(scales, ((0, -scales.shape[0] % rows), (0, -scales.shape[1] % blocks)))


def _in_tiles_128x4(scales: Array) -> Array:
    """Return tiles of 128 rows by 4 blocks. In a tile, rows r, r + 32, r + 64 and r + 96 adjoin."""
    padded = _padded(scales, 128, 4)
    return padded.reshape(-1, 4, 32, padded.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4)


def _in_tiles_32x8(scales: Array) -> Array:
    """Return tiles of 32 rows by 8 blocks. Four bytes hold rows r and r + 16 of blocks b, b + 4."""
    padded = _padded(scales, 32, 8)
    return padded.reshape(-1, 2, 16, padded.shape[1] // 8, 2, 4).transpose(0, 3, 5, 2, 4, 1)


ROW_MAJOR = ScaleLayout("row_major", np.asarray)
#: cuBLASLt's 1 x 128 scales, and its 128 x 128 ones.
COLUMN_MAJOR = ScaleLayout("column_major", np.transpose)
ROWS_PADDED_TO_4 = ScaleLayout("row_major_pad4", lambda scales: _padded(scales, 1, 4))
#: cuBLASLt's MXFP8 and NVFP4.
TILES_128X4 = ScaleLayout("tiles_128x4", _in_tiles_128x4)
#: hipBLASLt's swizzled MX scales on gfx950.
TILES_32X8 = ScaleLayout("tiles_32x8", _in_tiles_32x8)


def layouts_text(layouts: Sequence[ScaleLayout]) -> str:
    """Return the name of A's layout, and after a slash B's if that is another."""
    return "/".join(dict.fromkeys(layout.name for layout in layouts))


class ScaleCopies:
    """A call's scales in the layouts that its library wants. They are made outside the timing."""

    def __init__(
        self, device: Device, operands: Mapping[str, Operand], layouts: Mapping[str, ScaleLayout]
    ) -> None:
        """Take the call's operands, and a layout for each role of scales."""
        self._device, self._operands, self._layouts = device, operands, layouts
        #: By role and address, the copies of the job's own scales.
        self._of_job_data: dict[tuple[str, int], int] = {}
        self._allocations: list[int] = []

    def rearranged(self, copies: Sequence[Addresses]) -> list[Addresses]:
        """Return the addresses with those of the rearranged scales in place of the given ones."""
        if not self._layouts:
            return list(copies)
        places = self._of_job_data if copies[0].holds_job_data else {}
        wanted = {(role, getattr(at, role)) for at in copies for role in self._layouts}
        for role, address in wanted:
            if self._layouts[role] is ROW_MAJOR and address % SCALE_ALIGNMENT == 0:
                places[role, address] = address
        if missing := sorted(wanted - places.keys()):
            places |= zip(missing, self._copied(missing), strict=True)
        rearranged = []
        for at in copies:
            moved: dict[str, Any] = {
                role: places[role, getattr(at, role)] for role in self._layouts
            }
            rearranged.append(replace(at, **moved))
        return rearranged

    def close(self) -> None:
        while self._allocations:
            self._device.release(self._allocations.pop())

    def _copied(self, sources: Sequence[tuple[str, int]]) -> list[int]:
        """Return the address of a new copy of each, all in one allocation."""
        pieces = [self._arranged(role, address) for role, address in sources]
        starts = np.cumsum([0, *map(len, pieces)]).tolist()
        self._allocations.append(self._device.allocate(starts[-1]))
        self._device.write(self._allocations[-1], np.concatenate(pieces))
        return [self._allocations[-1] + start for start in starts[:-1]]

    def _arranged(self, role: str, address: int) -> Array:
        """Return the bytes of the scales at an address in their new order, padded to align."""
        operand = self._operands[role]
        stored = self._device.read(address, operand.nbytes)
        scales = stored.view(f"u{TYPES[operand.type].nbytes(1)}").reshape(-1, operand.layout.rows)
        data = self._layouts[role].arrange(scales).ravel().view(np.uint8)
        return np.pad(data, (0, -len(data) % ALIGNMENT))
