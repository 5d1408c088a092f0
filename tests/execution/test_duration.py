"""``--duration`` and ``total_duration``: how the time is divided, resumed and submitted."""

import pytest

from runner.execution.job_record import job_record
from runner.jobs.freeze import freeze_job
from runner.jobs.load import load_job

from runs import shapes
from support import call, events

pytestmark = pytest.mark.usefixtures("small_l2")

FOUR = "shapes: [{m: [64, 72, 80, 88], n: 64, k: 64}]\n"


@pytest.fixture
def job(tmp_path):
    def write(text=""):
        (tmp_path / "job.yaml").write_text(FOUR + text)
        return tmp_path / "job.yaml"

    return write


@pytest.mark.parametrize(
    ("text", "flags", "hold", "total"),
    [
        ("", "--arch gfx942 --duration 2m", "30s", "2min"),
        ("timing: {total_duration: 8h}", "--arch gfx942", "2h", "8h"),
        ("timing: {duration: 1h}", "--arch gfx942", "1h", "4h"),
        ("timing: {duration: 1h}", "--arch gfx942 --duration 40", "10s", "40s"),
        ("precisions: [bf16, fp8]", "--arch gfx90a --duration 2m", "30s", "2min"),
        ("precisions: [bf16, fp8]", "--arch gfx90a,gfx942 --duration 2m", "15s", "2min"),
        ("timing: {concurrent: false}", "--arch gfx942,gfx942 --duration 2m", "15s", "2min"),
        ("distribute: spread", "--arch gfx942,gfx942 --duration 2m", "1min", "2min"),
        ("", "--arch gfx942 --shard 2/2 --duration 2m", "1min", "2min"),
    ],
)
def test_the_holds_add_up_to_the_total(job, text, flags, hold, total):
    assert f"runs for {hold}, which makes {total} " in call("plan", job(text), *flags.split()).err


@pytest.mark.parametrize("command", ["run", "plan", "submit"])
@pytest.mark.parametrize("text", ["0", "-5s", "soon", "01:00:00", "nan"])
def test_a_bad_duration_is_refused(job, command, text):
    done = call(command, job(), f"--duration={text}")
    assert done.code == 2
    assert "--duration" in done.err


@pytest.mark.parametrize(
    ("timing", "words"),
    [
        ("{duration: 1s, total_duration: 1h}", "keep one"),
        ("{memory_share: 50%}", "only to sustained mode"),
        ("{duration: 1s, memory_share: 150%}", "memory_share"),
    ],
)
def test_timing_that_makes_no_sense_is_refused(job, timing, words):
    done = call("validate", job(f"timing: {timing}"))
    assert done.code == 2
    assert "job.yaml:2:" in done.err and words in done.err


def test_a_job_without_the_later_keys_is_recorded_as_in_format_1(job):
    recorded = job_record(load_job(job("timing: {duration: 1s}")))["timing"]
    assert list(recorded) == ["samples", "max_samples", "sample_time_s", "duration_s", "concurrent"]


def test_a_resumed_run_keeps_its_holds_and_refuses_another_total(run):
    settings = {"shapes": shapes(32, 40, 48, 56)}
    first = run(settings, "--duration", "1.2s")
    first.all_ok()
    lines = first.path.read_text().splitlines(keepends=True)
    first.path.write_text("".join(lines[: first.records.index(first.results[2]) + 1]))

    other = run(settings, "--duration", "1h", "--resume", log=first.path)
    assert other.code == 2
    assert "was 1.2 and is now 3600" in other.err

    resumed = run(settings, "--duration", "1.2s", "--resume", log=first.path)
    assert len(events(resumed.records, "run_start")) == 2
    held_s = [row["sample_times_s"][-1] for row in resumed.all_ok()]
    assert len(held_s) == 4
    assert all(0.29 <= seconds < 1 for seconds in held_s), held_s


def test_the_total_and_the_share_survive_freezing(tmp_path):
    frozen = load_job(freeze_job(load_job("burn-in"), tmp_path)).timing
    assert (frozen.total_duration_s, frozen.memory_share, frozen.duration_s) == (1800, 0.9, None)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "default time limit"),
        ("--time 04:00:00", "must requeue"),
        ("--time 08:00:00", "must requeue"),
        ("--time 01:00:00", "cannot finish"),
        ("--option=--time=240 --requeues 0", "cannot finish"),
    ],
)
def test_submit_warns_of_a_short_limit_and_names_one_that_will_do(job, flags, words):
    submit = ("submit", job(), "--duration=8h", "--gpus=1", "--dry-run")
    warning = call(*submit, *flags.split()).err
    assert words in warning
    advised = warning.partition("Give --time ")[2].split()[0]
    assert "08:01:00" < advised < "08:30:00"
    assert "warning" not in call(*submit, "--time", advised).err
