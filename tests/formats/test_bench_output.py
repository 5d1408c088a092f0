"""A bench's output is held against itself, and each result keeps its search and its device."""

import random

import pytest

ROCBLAS = "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us"
LT = "transA,transB,batch_count,m,n,k,a_type,b_type,d_type,hipblaslt-Gflops,us"
MI300X = "Device ID 0 : AMD Instinct MI300X gfx942:sramecc+:xnack-\n"
EIGHT = "".join(MI300X.replace("ID 0", f"ID {index}") for index in range(8))
#: 2 x 10^9 operations in 20 us.
SGEMM = f"{ROCBLAS}\nN,N,1000,1000,1000,1,1000,0,1000,1000, 100000, 20\n"


def picked(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def solution(number, time_us, error=0, m=1000, kind="f16_r"):
    return (
        f"[{number}]:{LT},norm_error\n"
        f"    N,N,1,{m},1000,1000,{kind},{kind},{kind},{2000 * m / time_us:g},{time_us:g},{error}\n"
        f"    --Solution index: {700 + number}\n"
    )


def test_any_search_gives_its_fastest_solution(imported):
    rng = random.Random(2)
    asides = ["", "\n", "Skip solution: 9 (best warm-up = 3.00 us)\n", "warning: clock is low\n"]
    for _ in range(10):
        text, expected = MI300X, []
        for m in rng.choices([1000, 2000], k=3):
            times = rng.sample(range(20, 90), rng.randint(1, 5))
            numbers = [0, *sorted(rng.sample(range(1, 30), len(times) - 1))]
            time_us, best = min(zip(times, numbers, strict=True))
            for number, each in zip(numbers, times, strict=True):
                text += solution(number, each, m=m) + rng.choice(asides)
            text += rng.choice(["", f"Winner: \n{solution(best, time_us, m=m)}"])
            expected.append((m, time_us, 700 + best))
        assert picked(imported(text, to="jsonl").results, "m", "time_us", "algorithm") == expected
        assert sum(case.calls for case in imported(text).cases) == 3


@pytest.mark.parametrize("bad", [solution(1, 10, error=0.7), solution(1, 0.5)])
def test_a_kernel_that_is_wrong_or_impossibly_fast_is_never_chosen(imported, bad):
    text = MI300X + solution(0, 30) + bad + solution(2, 25) + "Winner:\n" + bad
    table = imported(text, to="json")
    assert [row.algorithm for row in table.table.tuned] == [702] and "skipped" in table.err
    statuses = {row["algorithm"]: row["status"] for row in imported(text, to="jsonl").results}
    assert statuses[701] in ("wrong", "failed")


@pytest.mark.parametrize(
    ("kind", "error", "status"),
    [
        ("f32_r", "2.4e-07", "ok"),
        ("f32_r", "0.003", "wrong"),
        ("f64_r", "1e-08", "wrong"),
        ("bf16_r", "0.003", "ok"),
        ("bf16_r", "0.4", "wrong"),
        ("f16_r", "-nan", "wrong"),
        ("f16_r", "inf", "wrong"),
    ],
)
def test_a_norm_error_is_judged_by_the_type(imported, kind, error, status):
    (row,) = imported(solution(0, 50, error, kind=kind), to="jsonl").results
    assert row["status"] == status


def test_either_of_two_norm_errors_makes_a_result_wrong(imported):
    text = SGEMM.replace("us\n", "us,CPU-Gflops,us,norm_error_host_ptr,norm_error_device_ptr\n")
    (row,) = imported(text.replace(" 20\n", " 20,2,1e6,0,0.9\n"), to="jsonl").results
    assert row["status"] == "wrong"


@pytest.mark.parametrize(
    ("text", "agrees"),
    [
        (SGEMM, True),
        (SGEMM.replace("100000", "1.0E+05"), True),
        (SGEMM.replace(" 20\n", " 200\n"), False),
        (SGEMM.replace("100000", "400000"), False),
        (SGEMM.replace("100000", "90000"), False),
        # hipBLASLt counts 9 operations an output for GELU, which shows where k is small.
        (f"{LT},activation_type\nN,N,1,1000,1000,4,f16_r,f16_r,f16_r,1700,10,gelu\n", True),
        # rocBLAS counts n n k for syrk, and 3 m n for geam.
        ("uplo,transA,N,K,alpha,lda,beta,ldc,rocblas-Gflops,us\nL,N,4,500,1,4,0,4,1.6,5\n", True),
        ("transA,transB,M,N,alpha,beta,ldc,rocblas-Gflops,us\nN,N,100,100,1,0,100,6,5\n", True),
        ("m,n,k,time_ms,tflops\n1000,1000,1000,0.02,100\n", True),
        ("m,n,k,time_ms,tflops\n1000,1000,1000,0.02,83.3\n", True),
        ("m,n,k,time_ms,tflops\n1000,1000,1000,20,100\n", False),
        ("m,n,k,time_us,GFLOP/s\n1000,1000,1000,20,100\n", False),
        ("m,n,k,time_us,tflops\n10,10,10,5.5,0.00\n", True),
    ],
)
def test_a_time_is_held_against_the_speed_beside_it(imported, text, agrees):
    log = imported(text, to="jsonl")
    assert log.results[0]["flags"] == (["imported"] if agrees else ["imported", "speed_disagrees"])
    assert ("own speed does not fit" not in log.err) == agrees


# The makers' dense figures for their fastest product of each architecture.
@pytest.mark.parametrize(
    ("arch", "precision", "tflops"),
    [
        ("gfx908", "fp16", 184.6),
        ("gfx90a", "fp64", 47.9),
        ("gfx942", "bf16", 1307.4),
        ("gfx950", "mxfp4", 10066),
        ("gfx1100", "fp16", 122.8),
        ("gfx1201", "fp8", 389),
        ("sm80", "tf32", 156),
        ("H200", "bf16", 989),
        ("sm100", "fp8", 5000),
    ],
)
def test_a_data_sheet_s_speed_is_possible_and_half_as_much_again_is_not(
    imported, arch, precision, tflops
):
    rows = "".join(f"8192,8192,8192,{share * tflops}\n" for share in (0.999, 1.5))
    flags = ["--arch", arch, "--precision", precision]
    log = imported(f"m,n,k,tflops\n{rows}", to="jsonl", flags=flags)
    assert picked(log.results, "status", "peak_fraction") == [("ok", None), ("failed", None)]


@pytest.mark.parametrize(("flags", "why"), [([], "give --arch"), (["--arch", "sm89"], "for sm89")])
def test_a_peak_that_is_unknown_is_not_claimed(imported, flags, why):
    err = imported(SGEMM, to="jsonl", flags=flags).err
    assert "1 time not checked against the device's peak" in err and why in err
    assert "not held" not in imported(MI300X + SGEMM, to="jsonl").err


@pytest.mark.parametrize(
    ("arch", "name", "peak"),
    [
        ("gfx942", "AMD Instinct MI300X", 1307.4),
        ("sm90", "NVIDIA H100 PCIe", 756.5),
        ("sm90", "NVIDIA H100 NVL", None),
        ("sm90", "NVIDIA H200 MIG 1g.18gb", None),
        ("gfx942", "AMD Instinct MI308X", None),
        ("gfx942", "gfx942", None),
        ("gfx950", "AMD Instinct MI300X", None),
    ],
)
def test_only_a_known_product_gives_a_share_of_its_peak(imported, arch, name, peak):
    text = f"m,n,k,dtype,arch,device_name,tflops\n8192,8192,8192,bf16,{arch},{name},500\n"
    log = imported(text, to="jsonl")
    share = pytest.approx(500 / peak) if peak else None
    assert picked(log.results, "peak_fraction", "roofline_fraction") == [(share, share)]
    assert ("by the data sheet" in log.err) == bool(peak)


def test_a_speed_that_no_gpu_has_is_failed_on_any_device(imported):
    log = imported("m,n,k,time_us\n8192,8192,8192,1.5\n8192,8192,8192,1500\n", to="jsonl")
    assert picked(log.results, "status") == [("failed",), ("ok",)]


def test_a_banner_that_names_only_the_product(imported):
    (row,) = imported(f"Device ID 0 : AMD Instinct MI210\n{SGEMM}", to="jsonl").results
    assert (row["arch"], row["status"]) == ("gfx90a", "failed")  # Its fp32 peak is 45 TFLOP/s.


def test_a_table_of_one_s_own_is_read_with_the_same_care(imported):
    log = imported("m,n,k,us,norm_error\n8,8,8,5,nan\n9,8,8,5,0.5\n7,8,8,5,1e-8\n", to="jsonl")
    assert picked(log.results, "status") == [("wrong",), ("wrong",), ("ok",)]
    assert "'us' is repeated" in imported("m,n,k,us,cpu,us\n8,8,8,5,1,900\n", to="jsonl").err


def test_tunableop_s_impossible_time_chooses_no_kernel(imported):
    row = "GemmTunableOp_Half_NN,nn_{0}_4096_4096,Gemm_Hipblaslt_{0},{1}\n"
    text = "Validator,GCN_ARCH_NAME,gfx942\n" + row.format(4096, 0.01) + row.format(2048, 0.2)
    table = imported(text, to="json")
    assert [row.algorithm for row in table.table.tuned] == [2048] and ":2: skipped" in table.err


@pytest.mark.parametrize(
    ("start", "device"),
    [
        (EIGHT, 0),
        (MI300X.replace("ID 0", "ID 5"), 5),
        ("Query device success: there are 8 devices. (Target device ID is 6)\n" + EIGHT, 6),
        ("+ rocblas-bench -f gemm -m 1000 -n 1000 -k 1000 --device 3\n" + EIGHT, 3),
        ("+ rocblas-bench --yaml sizes.yaml --device=4\n" + EIGHT, 4),
        ("HIP_VISIBLE_DEVICES=7 ./rocblas-bench -f gemm -m 1000 -n 1000 -k 1000\n" + MI300X, 7),
        ("ROCR_VISIBLE_DEVICES=4,2 rocblas-bench -f gemm --device 1\n" + EIGHT, 2),
    ],
)
def test_a_run_s_device_holds_until_the_next_run(imported, start, device):
    results = imported(start + SGEMM * 2 + EIGHT + SGEMM, to="jsonl").results
    assert picked(results, "device", "arch") == [(index, "gfx942") for index in (device, device, 0)]


def test_results_that_may_be_from_different_gpus_are_not_merged_silently(imported):
    assert "same case and device" in imported(MI300X + SGEMM, MI300X + SGEMM, to="jsonl").err
    other = MI300X.replace("gfx942", "gfx950")
    assert "is gfx950 here, and gfx942" in imported(MI300X + SGEMM, other + SGEMM, to="jsonl").err


def test_a_table_s_models_are_devices_of_their_own(imported):
    text = "m,n,k,arch,time_us\n8,8,8,gfx942,5\n8,8,8,sm90,4\n9,9,9,gfx942,5\n"
    log = imported(text, to="jsonl")
    assert picked(log.results, "device") == [(0,), (1,), (0,)]
    assert "device 1 in the log is sm90" in log.err
