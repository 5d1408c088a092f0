"""A function that is wrong, raises, crashes or hangs costs its own case, and blames no device."""

import json

from runs import QUICK
from support import call


def test_mistakes_are_found_and_spoil_no_other_case(folder):
    folder.write(
        "k.py",
        """
        kept, calls = {}, []

        def short(x, w, out):
            np.matmul(x[:, :-1], w[:-1], out=out)

        def idle(x, w, out):
            return x @ w

        def late_scribble(x, w, out):
            calls.append(1)
            if len(calls) == 3:
                w[...] = 0
            np.matmul(x, w, out=out)

        def zeros(x, w, out):
            x[...] = out[...] = 0

        def one_buffer(x, w):
            return np.matmul(x, w, out=kept.setdefault("out", x @ w))

        def too_wide(x, w):
            return x.astype(np.float64) @ w

        def declines(x, w):
            raise NotImplementedError("k must be a multiple of 64")

        def gives_up(x, w):
            if kept.setdefault("has_run", []):
                raise NotImplementedError
            kept["has_run"].append(1)
            return x @ w

        def by_object(x, w, out):
            out[...] = kept.setdefault(id(x), (x, x @ w))[1]

        def strange(x, w, tile): ...

        def untimed(x, w): ...

        untimed.prepare = lambda w, x: x @ w

        def forgets(x, w): ...
        """,
    )
    expected = {
        "short": ("wrong", "exact checksum"),
        "idle": ("wrong", "exact checksum"),
        "zeros": ("wrong", "wrote into its input x"),
        "one_buffer": ("unsupported", "returns the same memory"),
        "too_wide": ("failed", "returned float64 of shape (40, 48)"),
        "declines": ("unsupported", "k must be a multiple of 64"),
        "gives_up": ("failed", "raised NotImplementedError"),
        "by_object": ("wrong", "D is not the columns of A"),
        "untimed": ("failed", "has a parameter x"),
        "strange": ("failed", "has a parameter tile"),
        "forgets": ("failed", "returned None"),
        "absent": ("failed", "k.py has no absent"),
        "late_scribble": ("wrong", "wrote into its input w"),
    }
    # One buffer is a mistake only if a sample has several calls, even on a busy machine.
    settings = {"precisions": "fp32", "verify": "full", "timing": QUICK | {"sample_time": "50ms"}}
    done = folder.run(backends=[*(f"k.py:{name}" for name in expected), "numpy"], **settings)
    for name, (status, words) in expected.items():
        found, reason = done.outcome(name)
        assert (found, words in reason) == (status, True), reason
    folder.log.unlink()
    assert done.of("numpy")[0]["digest"] == folder.run(**settings).rows[0]["digest"]


def test_what_a_file_sets_reaches_no_other_backend(folder):
    folder.write("right.py", "def f(x, w): return np.matmul(x, w)")
    folder.write(
        "rude.py",
        """
        np.seterr(all="raise")

        def f(x, w):
            np.matmul = None
            return (x.astype(np.float32) @ w).astype(x.dtype)
        """,
    )
    backends = ["rude.py:f", "right.py:f", "numpy"]
    done = folder.run(backends=backends, precisions=["fp32", "fp16"], shapes=["48x40x8"])
    assert [(row["status"], row["reason"]) for row in done.rows] == [("ok", None)] * 6


def test_an_input_that_is_overwritten_only_while_timing_is_found(folder):
    folder.write(
        "k.py",
        """
        import inspect

        def f(x, w, out):
            np.matmul(x, w, out=out)
            if any(frame.function == "sample_us" for frame in inspect.stack(0)):
                x *= 2  # The product stays the same.
                w /= 2
        """,
    )
    timing = {"samples": 3, "max_samples": 3, "sample_time": "1us"}
    status, reason = folder.run(backends="k.py:f", cache="hot", timing=timing).outcome("f")
    assert (status, "wrote into its input" in reason) == ("wrong", True), reason


def test_inputs_that_were_overwritten_are_filled_again(folder):
    folder.write("k.py", "def zeros(x, w, out): w[...] = out[...] = 0")
    settings = {"precisions": "fp64", "verify": "sampled"}
    after = folder.run(backends=["k.py:zeros", "numpy"], **settings)
    folder.log.unlink()
    assert after.outcome("zeros")[0] == "wrong"
    assert after.of("numpy")[0]["digest"] == folder.run(**settings).rows[0]["digest"]


def test_an_exception_a_crash_and_a_hang_show_the_users_traceback(folder):
    path = folder.write(
        "my café/k.py",
        """
        import ctypes, sys, time

        def raises(x, w):
            return {}["tile"]

        def exits(x, w):
            sys.exit(4)

        def crashes(x, w):
            ctypes.string_at(0)

        def hangs(x, w):
            time.sleep(1000)
        """,
    )
    folder.write("broken.py", "import no_such_package")
    names = [f"{path}:{name}" for name in ("raises", "exits", "crashes", "hangs")]
    done = folder.run(backends=[*names, "broken.py:f", "numpy"], timeout="2s")
    statuses = ["failed", "failed", "crashed", "timed_out", "failed", "ok"]
    assert ([row["status"] for row in done.rows], done.code) == (statuses, 1)
    lines = ['{}["tile"]', "sys.exit(4)", "string_at(0)", "time.sleep(1000)", "import no_such"]
    for row, line in zip(done.rows, lines, strict=False):
        assert line in row["reason"] and line in done.err
        assert "/runner/" not in row["reason"]
    assert f'File "{path}", line 12, in crashes' in done.outcome("crashes")[1]
    assert "retried" not in done.of("numpy")[0]["flags"]
    assert "Traceback" not in done.out and "gemm-runner itself" not in done.err

    fleet = call("fleet", folder.log, "--format", "json")
    findings = [each for each in fleet.json["summary"]["findings"] if each["kind"] == "failure"]
    assert (fleet.code, len(findings)) == (1, 5)
    assert {(each["host"], each["device"]) for each in findings} == {(None, None)}


def test_crashes_in_a_row_do_not_retire_the_device(folder):
    folder.write("k.py", "import os\ndef f(x, w): os._exit(1)")
    done = folder.run(backends="k.py:f", shapes=[{"size": [8, 16, 24, 32]}])
    assert [row["status"] for row in done.rows] == ["crashed"] * 4


def test_a_file_that_changes_during_a_run_is_not_logged_as_the_old_one(folder):
    folder.write(
        "k.py",
        """
        import os

        def edits(x, w):
            with open(__file__, "a") as file:
                file.write("# changed")
            os._exit(1)

        def right(x, w):
            return x @ w
        """,
    )
    status, reason = folder.run(backends=["k.py:edits", "k.py:right"]).outcome("right")
    assert (status, "has changed since the run began" in reason) == ("failed", True)


def test_tune_passes_over_a_function(folder):
    folder.write("k.py", "def f(x, w): return x @ w")
    job = folder.job(backends="k.py:f")
    done = folder.command("tune", job, "-o", "table.json", "--format", "json")
    assert (done.code, [row["status"] for row in json.loads(done.out)]) == (0, ["forced"])
    assert not json.loads((folder.path / "table.json").read_text()).get("tuned")
