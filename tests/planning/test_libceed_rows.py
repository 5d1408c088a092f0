"""libCEED's tables, against a brute-force reading of the selection rules."""

import csv
import random
from collections import defaultdict

import numpy as np
import pytest

from runner.model.plan import Choice
from runner.model.tuning import BlockRow, SplitRow, TuningTable
from runner.planning.libceed_rows import LibceedRows
from runner.planning.nearest import Nearest

ARCHS = {"mi100": "gfx908", "mi250x": "gfx90a", "a100": "sm80", "h100": "sm90"}


def brute_force(points, point):
    """The place of the nearest point, and whether another is as near. argmin takes the first."""
    if (np.array(point) < points.min(0) / 2).any() or (np.array(point) > points.max(0) * 2).any():
        return None, False
    distances = ((points - point) ** 2).sum(1)
    return distances.argmin(), (distances == distances.min()).sum() > 1


def random_point(pick, points):
    """Anywhere up to past the limits, or halfway between two rows, which makes ties."""
    if pick.random() < 0.5:
        return tuple(round((2.5 * top) ** pick.random()) for top in points.max(0).tolist())
    place = pick.randrange(len(points) - 1)
    return tuple(((points[place] + points[place + 1]) // 2).tolist())


def test_nearest_on_small_grids_full_of_ties_and_repeats():
    pick, ties = random.Random(5), 0
    for size in (1, 2, 13, 60, 400):
        points = np.array([[pick.randrange(2, 12, 2) for _ in "mnk"] for _ in range(size)])
        nearest = Nearest((tuple(point), place) for place, point in enumerate(points.tolist()))
        for _ in range(600):
            point = tuple(pick.randrange(1, 23) for _ in "mnk")
            place, tied = brute_force(points, point)
            assert nearest.find(point) == place
            ties += tied
    assert ties > 500
    assert Nearest([]).find((1, 1, 1)) is None


def test_distances_are_exact_past_the_reach_of_floats():
    far = 2**40
    rows = [((far, 1, 3), "second"), ((far, 1, 2), "first")]
    assert Nearest(rows).find((2 * far, 1, 1)) == "first"


@pytest.fixture(scope="module")
def libceed(samples):
    """Each of the real tables by name, and all of them as one tuning table."""
    named = defaultdict(list)
    for file in ("libceed-gemm.csv", "libceed-rtc.csv"):
        for name, *cells in list(csv.reader((samples / file).read_text().splitlines()))[1:]:
            (kind, trans, gpu), numbers = name.split("_"), [int(cell) for cell in cells]
            if kind == "drtc":
                row = BlockRow(ARCHS[gpu], trans.upper(), *numbers)
            else:
                precision = {"sgemm": "fp32", "dgemm": "fp64"}[kind]
                row = SplitRow(
                    ARCHS[gpu], precision, trans[0].upper(), *numbers[:4], numbers[4] > 0
                )
            named[name].append(row)
    rows = [row for each in named.values() for row in each]
    splits, blocks = ([r for r in rows if type(r) is kind] for kind in (SplitRow, BlockRow))
    return named, TuningTable((), tuple(splits), tuple(blocks), "libceed.json")


def test_every_real_split_row_and_10000_random_points(make, libceed):
    (named, table), pick = libceed, random.Random(6)
    users = {"mi100": ("gfx906", "gfx908"), "mi250x": ("gfx90a", "gfx1100"), "a100": ("sm90",)}
    tried = ties = outside = 0
    for gpu, archs in users.items():
        cases, expected = [], []
        for name in (name for name in named if name.endswith(gpu) and "gemm" in name):
            rows = named[name]
            points = np.array([(row.m, row.n, row.k) for row in rows])
            asked = dict.fromkeys(map(tuple, points.tolist()))
            while len(asked) < len(rows) + 834:
                asked[random_point(pick, points)] = None
            for m, n, k in asked:
                cases.append(make.case(rows[0].precision, m, n, k, trans=name[6:8].upper()))
                place, tied = brute_force(points, (m, n, k))
                ties, outside = ties + tied, outside + (place is None)
                row = None if place is None else rows[place]
                split = row and row.n_batch != row.n and row.n_batch < n
                skinny = row and row.skinny and max(m, k) <= 384
                source = f"nearest: libceed.json ({row.m}x{row.n}x{row.k})" if row else "default"
                if row and (row.m, row.n, row.k) == (m, n, k):
                    source = "exact: libceed.json"
                expected.append((row.n_batch if split else None, bool(skinny), source))
        tried += len(cases)
        for arch in archs:
            choices = [row.choice for row in make.rows(arch, *cases, tables=[table])]
            assert [(c.n_batch, c.backend == "skinny", c.source) for c in choices] == expected
    assert (tried, ties > 500, outside > 100) == (7296 + 10_008, True, True)


def test_every_real_block_row_and_10000_random_points(make, libceed):
    (named, table), pick, tried = libceed, random.Random(7), 0
    for gpu, arch in (("mi250x", "gfx942"), ("h100", "sm100")):
        tables = LibceedRows([table], make.device(arch))
        for letter in "tn":
            whole = named[f"drtc_{letter}_{gpu}"]
            assert tables.block(letter.upper(), 3, 1, 1024, q_comp=99) is None
            components = {row.q_comp for row in whole}
            for q_comp in components:
                rows = [row for row in whole if row.q_comp == q_comp]
                points = np.array([(row.p, row.q, row.n) for row in rows])
                more = [random_point(pick, points) for _ in range(2502 // len(components))]
                for point in points.tolist() + more:
                    place, _ = brute_force(points, point)
                    found = tables.block(letter.upper(), *point, q_comp)
                    assert found == (None if place is None else (rows[place], table.name))
                    tried += 1
    assert tried >= 1232 + 10_000


def splits(*archs, n_batch=None, skinny=False):
    rows = [
        SplitRow(arch, "fp64", "N", 10, 1000, 6, n_batch or number, skinny)
        for number, arch in enumerate(archs, 1)
    ]
    return [TuningTable(splits=tuple(rows), name="c.json")]


@pytest.mark.parametrize(
    ("arch", "taken"),
    {
        **{"gfx803": 1, "gfx908": 1, "gfx90a": 2, "gfx950": 2, "gfx1030": 2},
        **{"sm60": 3, "sm75": 3, "sm80": 4, "sm100": 4, "cpu": None},
    }.items(),
)
def test_which_table_an_architecture_takes(make, arch, taken):
    tables = splits("gfx908", "gfx90a", "sm70", "sm80")
    assert make.row(arch, "fp64", 10, 1000, 6, tables=tables).choice.n_batch == taken


def test_a_newer_architectures_table_is_not_taken(make):
    assert (
        make.row("gfx908", "fp64", 10, 1000, 6, tables=splits("gfx90a")).choice.source == "default"
    )


def test_a_rows_own_n_means_no_split_and_forced_values_win(make):
    def choice(tabled, n=2000, **settings):
        tables = splits("gfx90a", n_batch=tabled, skinny=True)
        return make.row("gfx90a", "fp64", 10, n, 6, tables=tables, **settings).choice

    source = "nearest: c.json (10x1000x6)"
    assert choice(1000) == choice(800, n=700) == Choice("skinny", None, None, source)
    assert choice(800, backend="rocblas") == Choice("rocblas", None, 800, source)
    assert choice(800, epilogue="relu") == Choice("hipblaslt", None, 800, source)
    assert choice(800, n_batch=16) == Choice("rocblas", None, 16, "job")
    assert choice(800, batch=2) == choice(800, n=2001) == Choice("rocblas")


def test_block_rows_give_skinny_its_columns(make):
    # libCEED runs its "t" as an NN GEMM with m = P and k = Q, and its "n" as TN with m = Q.
    rows = [
        BlockRow("gfx90a", letter, p, q, 1024, 1, nb)
        for letter, p, q, nb in (("T", 10, 6, 2), ("T", 6, 10, 3), ("N", 10, 6, 4), ("N", 6, 10, 5))
    ]
    tables = [TuningTable(blocks=tuple(rows), name="b.json")]

    def choice(backend="skinny", n=1024, **settings):
        return make.row(
            "gfx942", "fp64", 10, n, 6, backend=backend, tables=tables, **settings
        ).choice

    assert choice() == Choice("skinny", 2, None, "exact: b.json")
    assert choice(trans="TN", n=1000) == Choice("skinny", 5, None, "nearest: b.json (10x1024x6)")
    assert choice(n=5000) == Choice("skinny")
    assert choice("rocblas") == Choice("rocblas")
    both = make.row("gfx942", "fp64", 10, 1000, 6, tables=tables + splits("gfx90a", skinny=True))
    assert (both.choice.backend, both.choice.algorithm) == ("skinny", 2)
