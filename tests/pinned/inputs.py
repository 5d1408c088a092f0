"""Writes the seeded jobs and logs on which the pinned commands run."""

import json
import random
import shutil

from made_logs import records, result, text_of
from random_cases import random_cases

from support import ROOT

#: Settings that the random cases leave alone, and the values to draw from.
MORE_SETTINGS = {
    "workspace": (0, "1MiB", "32MiB"),
    "memory": ("managed",),
    "cache": ("hot",),
    "atomics": (True,),
    "narrow_reduction": (True,),
    "algorithm": (7, 5000, "1:2:3:4:5:6:7:8:9"),
    "layout": ("row",),
    "label": ("qkv", "mlp up"),
    "calls": (3, 40),
    "min_tflops": (0.5, 100),
}
STORAGE = ("lda", "ldb", "ldc", "stride_a", "stride_b", "stride_c")
QUICK = {"samples": 1, "max_samples": 1, "sample_time": "1us"}
#: What goes wrong on each folder's newest night, given the host's and the case's number.
NIGHTS = {
    "healthy": lambda host, case: {},
    "slow-device": lambda host, case: {"factor": 1.12, "clock_mhz": 1700.0} if host == 2 else {},
    "slow-case": lambda host, case: {"factor": 2} if (host, case) == (1, 3) else {},
    "new-kernel": lambda host, case: {"factor": 1.3, "kernel": "kernel_b"} if case == 2 else {},
    "new-library": lambda host, case: {"factor": 1.08, "library": "1.1.0"},
    "faster": lambda host, case: {"factor": 0.7} if case < 2 else {},
    "wrong": lambda host, case: {"status": "wrong", "reason": "off"} if case == host == 1 else {},
    "crashes": lambda host, case: {"status": "crashed", "reason": "died"} if case == 5 else {},
    "lost-case": lambda host, case: {"status": "unsupported", "reason": "no"} if case == 4 else {},
    "floor": lambda host, case: {"flags": ["under_floor"], "min_tflops": 9.0} if host == 3 else {},
    "flags": lambda host, case: {"flags": [("retried", "fallback", "throttled", "sagged")[host]]},
    "other-bits": lambda host, case: {"digest": "odd"} if host == 0 else {},
    "other-model": lambda host, case: {"factor": 2, "device_name": "Model B"} if host < 2 else {},
    "other-driver": lambda host, case: {"driver": "7.0", "library": "2.0"} if host == 1 else {},
    "silent": lambda host, case: {},
    "cut": lambda host, case: {},
    "stepped": lambda host, case: {},
    "confirmed": lambda host, case: {"factor": 2} if (host, case) == (1, 3) else {},
}
_HOSTS, _CASES, _NIGHT_COUNT = 4, 12, 10


def write_inputs(folder):
    shutil.copytree(ROOT / "tests/format1", folder / "format1")
    shutil.copytree(ROOT / "tests/formats/files", folder / "foreign")
    _write_job(folder / "planned.yaml", _planned_shapes())
    small = random_cases(150, seed=2, largest=80, backends=("numpy", "numpy"))
    _write_job(folder / "cpu.yaml", small, devices="cpu")
    _write_job(folder / "cpu-exact.yaml", list(map(_exact, small)), devices="cpu")
    _write_job(folder / "amd.yaml", random_cases(150, 3, 80, ("hipblaslt", "rocblas")))
    for name in NIGHTS:
        _write_nights(folder / name, name)
    swept = [
        result(0, 100 + index, workspace_bytes=size, fill=fill, cache=cache, backend=backend)
        | {"case_index": index}
        for index, (size, fill, cache, backend) in enumerate(
            (size, fill, cache, backend)
            for size in (0, 2**25)
            for fill, cache in (("normal", "cold"), ("zeros", "hot"))
            for backend in ("hipblaslt", "rocblas")
        )
    ]
    _write_log(folder / "swept.jsonl", records(swept), "swept")


def _write_job(path, shapes, **settings):
    path.write_text(json.dumps({"timing": QUICK, **settings, "shapes": shapes}, indent=1))


def _planned_shapes():
    draw = random.Random(1)
    shapes = random_cases(400, seed=1, largest=600, backends=("auto", "all"))
    for shape in shapes:
        if draw.random() < 0.3:
            shape["backend"] = draw.choice(("hipblaslt", "rocblas", "cublaslt", "cublas", "skinny"))
        for key, values in MORE_SETTINGS.items():
            if draw.random() < 0.1:
                shape[key] = draw.choice(values)
        if "layout" in shape:
            for key in STORAGE:
                shape.pop(key, None)
    return shapes + shapes[:20]


def _exact(shape):
    """The shape with small integers alone, whose output has the same bits on every CPU."""
    rounding = ("alpha_imag", "beta_imag", "scaling", "epilogue")
    kept = {key: value for key, value in shape.items() if key not in rounding}
    return kept | {"fill": "integers", "alpha": 2, "beta": 1}


def _write_nights(folder, name):
    chance = random.Random(name)
    for night in range(_NIGHT_COUNT):
        is_newest = night == _NIGHT_COUNT - 1
        for host in range(_HOSTS):
            rows = []
            for case in range(_CASES):
                change = dict(NIGHTS[name](host, case)) if is_newest else {}
                if name == "stepped" and night >= 5 and case < 4:
                    change = {"factor": 1.2, "library": "1.1.0"}
                time_us = 100 * chance.gauss(1, 0.004) * change.pop("factor", 1)
                rows.append(result(case, round(time_us, 3), **change))
            complete = not (name == "cut" and is_newest and host == 0)
            run = records(rows, host=f"n{host}", night=night, complete=complete)
            if name == "confirmed" and is_newest and host == 1:
                run = _with_confirmation(run)
            if not (name == "silent" and is_newest and host == 3):
                _write_log(folder / str(night) / f"n{host}.jsonl", run, f"{name}-{night}-{host}")


def _with_confirmation(run):
    """The records as ``run --baseline`` leaves them when it confirms that case 3 is slower."""
    *body, end = run
    slow = body[4]
    event = {key: end[key] for key in ("format", "timestamp", "host", "seq")} | {
        "event": "remeasured",
        **{key: slow[key] for key in ("device", "case_index", "case_id")},
        "first_time_us": slow["time_us"],
        "repeats_us": [200.0] * 5,
        "baseline_time_us": 100.0,
        "baseline_nights": 9,
        "baseline_noise": 0.004,
        "ratio": 2.0,
        "changes": [],
        "verdict": "regression",
    }
    line = "device 0: 256x256x128 NN bf16 hipblaslt: 100.0% slower in 5 repeats (100 -> 200 us)"
    return [*body, event, end | {"seq": end["seq"] + 1, "regressions": [line]}]


def _write_log(path, run, run_id):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of([record | {"run_id": run_id} for record in run]))
