"""The vendors' tuning files and libCEED's tables, in and out."""

from dataclasses import replace

import pytest

from runner.model.precision import Precision
from runner.model.problem import make_problem
from runner.model.tuning import BlockRow, SplitRow, TunedRow, TuningTable
from runner.planning.architectures import device_for
from runner.planning.tuning_db import staleness, write_tuning_table

from support import call

LT, ROCBLAS = "1.2.0-0123abcd45", "5.2.0.0123abcd45"


def row(backend, algorithm, precision="bf16", library=None, m=64, **settings):
    problem = make_problem(precision=Precision.of(precision), m=m, n=32, k=16, **settings)
    library = library or {"hipblaslt": LT, "rocblas": ROCBLAS}.get(backend)
    return TunedRow(problem, "gfx942", backend, library, algorithm, time_us=8.0)


@pytest.fixture
def exported(tmp_path):
    def run(rows, to, *flags):
        write_tuning_table(tmp_path / "table.json", TuningTable(tuple(rows)))
        return call("export", tmp_path / "table.json", "--to", to, *flags)

    return run


def test_libceed_headers_and_csv(files, imported):
    table = imported(files / "libceed.h", to="json").table
    assert table.splits == (
        SplitRow("gfx90a", "fp64", "T", 6, 2000, 4, 250, True),
        SplitRow("gfx90a", "fp64", "T", 7, 9000, 5, 9000, False),
    )
    assert table.blocks == (BlockRow("sm90", "N", 6, 4, 3000, 2, 11),)
    text = "table;P;Q;N;q_comp;nb\ndrtc_n_h100;6;4;3000;2;11\n"
    assert imported(text, to="json").table.blocks == table.blocks


def test_our_own_tables_merge_and_the_later_wins(files, imported, tmp_path):
    write_tuning_table(tmp_path / "a.json", TuningTable((row("hipblaslt", 1), row("rocblas", -20))))
    write_tuning_table(tmp_path / "b.json", TuningTable((row("hipblaslt", 2),)))
    table = imported(tmp_path / "a.json", tmp_path / "b.json", files / "libceed.h", to="json").table
    assert ([r.algorithm for r in table.tuned], len(table.splits)) == ([2, -20], 2)


def test_indices_are_signed_and_tied_to_a_build(files, imported):
    table = imported(files / "tunableop.csv", to="json")
    first = table.table.tuned[0]
    assert str(first.problem) == "320x588x4096 NN fp32"
    assert (first.algorithm, first.arch, first.library) == (-4021, "gfx942", ROCBLAS)
    same = call("export", table.path, "--to", "rocblas-override", "--library", ROCBLAS)
    # rocBLAS maps its index i to Tensile's -i - 11, and the file counts from 1.
    assert same.out.splitlines()[1] == "N,N,320,588,1,4096,1,0,320,4096,320,f32_r,f32_r,f32_r,4011"
    back = imported(same.out, to="json", flags=["--library", ROCBLAS])
    assert back.table.tuned[0].algorithm == -4021
    other = call("export", table.path, "--to", "rocblas-override", "--library", "4.4.0.aaaa1111")
    assert (other.code, other.out) == (2, "") and "stale" in other.err


def test_rocblas_override_has_a_section_for_each_layout(files, imported):
    path = files / "rocblas-override.csv"
    table = imported(path, to="json")
    assert "state it with --library" in table.err
    assert call("export", table.path, "--to", "rocblas-override").out == path.read_text()


def test_rocblas_override_with_its_columns_moved(files, imported):
    path = files / "rocblas-override.csv"
    moved = "".join(";".join([*line.split(",")[::-1], "x\n"]) for line in path.read_text().split())
    assert imported(moved, to="json").table.tuned == imported(path, to="json").table.tuned


def test_tunableop_comes_back(files, imported):
    path = files / "tunableop.csv"
    table = imported(path, to="json")
    assert ":10: skipped: it keeps PyTorch's default" in table.err
    lines = call("export", table.path, "--to", "tunableop", "--like", path).out.splitlines()
    assert lines == [line.removesuffix(",inf") for line in path.read_text().splitlines()[:-1]]


@pytest.mark.parametrize(
    ("version", "line"),
    [
        ("2.4.0", "GemmTunableOp_BFloat16_NN,nn_64_32_16,Gemm_Hipblaslt_NN_7,0.008"),
        ("2.9.1", "GemmTunableOp_BFloat16_NN,nn_64_32_16_ld_64_16_64,Gemm_Hipblaslt_7,0.008"),
    ],
)
def test_tunableop_follows_the_stated_version(exported, version, line):
    done = exported([row("hipblaslt", 7)], "tunableop", "--validator", f"PT_VERSION={version}")
    assert done.out.splitlines()[-1] == line
    assert "these are missing: GCN_ARCH_NAME, ROCBLAS_VERSION" in done.err
    assert exported([row("hipblaslt", 7)], "tunableop").code == 2


def test_hipblaslt_override_suits_both_of_the_library_s_readers(exported, imported):
    rows = [
        row("hipblaslt", 7, trans="TN", batch=3, epilogue="bias_gelu"),
        row("hipblaslt", 8, "fp8_fnuz", scaling="row"),
    ]
    done = exported(rows, "hipblaslt-override")
    first, *lines = done.out.splitlines()
    assert first == "Git Version: 0123abcd45"
    headers, values = ([line.strip().split(",") for line in lines[start::2]] for start in (0, 1))
    # The early reader takes these places of 37. The later one wants these names in this order.
    places = {"transA": 0, "transB": 1, "batch_count": 3, "m": 4, "n": 5, "k": 6, "a_type": 17}
    places |= {"b_type": 18, "c_type": 19, "compute_type": 21, "solution_index": 34}
    assert [len(cells) for cells in headers + values] == [37] * 4
    assert all(header[place] == name for header in headers for name, place in places.items())
    assert [" ".join(cells[place] for place in places.values()) for cells in values] == [
        "T N 3 64 32 16 bf16_r bf16_r bf16_r f32_r 7",
        "N N 1 64 32 16 f8_fnuz_r f8_fnuz_r bf16_r f32_r 8",
    ]
    back = imported(done.out, to="json", flags=["--library", LT]).table.tuned
    assert [replace(r, origin="tune") for r in back] == rows


@pytest.mark.parametrize(
    "banner",
    ["Git Version: \n", "hipBLASLt version: 100100\nhipBLASLt git version: \n"],
    ids=["tuning file", "output"],
)
def test_a_build_without_a_git_revision_keeps_its_empty_one(exported, imported, banner):
    done = exported([row("hipblaslt", 7, library="1.1.0-")], "hipblaslt-override")
    first, *lines = done.out.splitlines()
    assert (first, "no git revision" in done.err) == ("Git Version: ", True)
    table = imported(banner + "\n".join(lines), to="json")
    assert call("export", table.path, "--to", "hipblaslt-override").out == done.out
    [back] = table.table.tuned
    for build, is_stale in (("1.1.0-", False), ("1.1.0-0123abcd45", True)):
        device = replace(device_for("gfx942"), libraries={"hipblaslt": build})
        assert bool(staleness(back, device)) == is_stale


def test_a_row_with_only_a_version_is_exported_for_the_build_that_the_user_states(exported):
    rows = [row("hipblaslt", 7, library="1.1.0")]
    assert exported(rows, "hipblaslt-override").code == 2
    assert exported(rows, "hipblaslt-override", "--library=1.1.0-").out.startswith(
        "Git Version: \n"
    )


def test_tunableop_rows_name_cublaslt_algorithms_in_another_order(imported):
    numbers = "id_66_tile_23_stages_35_splitk_2_red_4_swizzle_1_custom_3"
    text = "Validator,PT_VERSION,2.14.1\nValidator,CUBLASLT_VERSION,130100\n" + "".join(
        f"GemmTunableOp_Half_TN,tn_{m}_32_16_ld_16_16_{m},Gemm_Cublaslt_{numbers}{rest},0.008\n"
        for m, rest in ((64, "_inner_0_cluster_6"), (96, ""))
    )
    rows = imported(text, to="json", flags=["--arch=sm90"]).table.tuned
    assert {(r.backend, r.library, r.arch) for r in rows} == {("cublaslt", "13.1.0", "sm90")}
    assert [r.algorithm for r in rows] == ["66:23:2:4:1:3:35:0:6", "66:23:2:4:1:3:35:0:0"]


def test_tunableop_cannot_tell_block_scales_from_tensor_scales(imported):
    start = "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_64_32_16_ld_16_16_64"
    assert "block scales too" in imported(f"{start}_rw_0_bias_None\n").err
    assert "block scales" not in imported(f"{start}_rw_1_bias_None\n").err


def test_the_tunableop_note_gives_the_names_that_pytorch_opens(exported):
    done = exported([row("hipblaslt", 7)], "tunableop", "--validator=PT_VERSION=2.9.1")
    assert "tuned0.csv, tuned1.csv" in done.err


@pytest.mark.parametrize(
    ("to", "other", "reason"),
    [
        ("hipblaslt-override", row("rocblas", -30, m=8), "the choice is rocblas"),
        ("hipblaslt-override", row("hipblaslt", 0, m=8), "index below 1"),
        ("hipblaslt-override", row("hipblaslt", None, m=8), "library's default"),
        ("hipblaslt-override", row("hipblaslt", 9, lda=80), "cannot tell it from an earlier"),
        ("hipblaslt-override", replace(row("hipblaslt", 9, m=8), n_batch=8), "splits n"),
        ("rocblas-override", row("rocblas", 30, m=8), "not one of Tensile's"),
        ("rocblas-override", row("rocblas", -30, "tf32"), "no way to say the type tf32"),
        ("rocblas-override", row("rocblas", -30, ldd=80), "one layout for C and D"),
        ("tunableop", row("skinny", 4, "fp64"), "the choice is skinny"),
        ("tunableop", row("hipblaslt", 4, "int8"), "no way to say the type int8"),
        ("tunableop", row("hipblaslt", 4, epilogue="relu"), "no way to say the epilogue relu"),
        ("tunableop", row("hipblaslt", 4, batch=2, epilogue="bias"), "batched operator"),
        ("tunableop", row("hipblaslt", 4, m=8, library="1.0.0-9999aaaa"), "stale"),
    ],
)
def test_what_a_format_cannot_hold_is_listed(files, exported, to, other, reason):
    held = row("rocblas", -20) if to == "rocblas-override" else row("hipblaslt", 7)
    flags = ["--like", files / "tunableop.csv"] if to == "tunableop" else []
    done = exported([held, other], to, *flags)
    assert done.out == exported([held], to, *flags).out != ""
    assert "1 row left out" in done.err and reason in done.err
    assert f"{other.problem.m}x32x16" in done.err


def test_several_builds_or_architectures_need_a_choice(exported):
    rows = [row("hipblaslt", 7), row("hipblaslt", 8, library="1.0.0-9999aaaa")]
    assert "--library" in exported(rows, "hipblaslt-override").err
    chosen = exported(rows, "hipblaslt-override", "--library", "1.0.0")
    assert "Git Version: 9999aaaa" in chosen.out and ",8,gfx942" in chosen.out
    rows[1] = replace(row("hipblaslt", 9), arch="gfx90a")
    assert "--arch" in exported(rows, "hipblaslt-override").err
    assert ",9,gfx90a" in exported(rows, "hipblaslt-override", "--arch", "MI250X").out


def test_our_own_table_is_imported_whole_even_if_it_is_empty(imported, tmp_path):
    builds = (row("hipblaslt", 1), row("hipblaslt", 2, library="1.0.0-9999aaaa"))
    for rows in (builds, ()):
        write_tuning_table(tmp_path / "ours.json", TuningTable(rows))
        done = imported(tmp_path / "ours.json", to="json")
        assert done.table.tuned == rows
        assert f"read {len(rows)} from a tuning table" in done.err and "warning" not in done.err
