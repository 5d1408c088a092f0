"""``show`` and ``fleet`` as Prometheus metrics."""

import json
import os
import stat
import time
from datetime import timedelta
from pathlib import Path

import pytest
from made_logs import FIRST_NIGHT, result, results, write_log
from scraped import Scraped, promtool

from support import call

pytestmark = pytest.mark.usefixtures("own_folder")


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seconds(night):
    return (FIRST_NIGHT + timedelta(days=night)).timestamp()


def scrape(*arguments):
    done = call(*arguments, "--format=prometheus")
    return done.code, Scraped(done.out)


def write_night(night=0, hosts=4, **special):
    for number in range(1, hosts + 1):
        host = f"n{number}"
        rows = special.get(host, results([100, 200, 300]))
        write_log(Path(f"logs/{night}-{host}.jsonl"), rows, host=host, night=night)


def test_a_good_night_counts_zero_of_every_kind_and_says_how_fresh_it_is():
    write_night()
    before = time.time()
    code, found = scrape("fleet", "logs")
    assert (code, found.one("exit_code"), found.one("gaps"), found.one("suspects")) == (0, 0, 0, 0)
    faults = found.by("kind", "findings", severity="fault")
    assert {"hardware", "software", "silent"} <= faults.keys()
    assert set(faults.values()) == {0}
    assert found.one("last_complete_run_timestamp_seconds") == seconds(0)
    assert before - 1 < found.one("written_timestamp_seconds") < time.time() + 1
    assert found.one("results", status="ok") == 12
    assert found.one("unchecked_results") == 0


def test_a_bad_night_names_its_devices_and_hosts():
    write_night(0, hosts=7)
    wrong = [*results([100, 200]), result(2, status="wrong", reason="1 element")]
    unchecked = results([100, 200, 300], check="none")
    write_night(1, hosts=6, n1=results([150, 300, 450]), n2=wrong, n3=unchecked)
    code, found = scrape("fleet", "logs")
    assert code == found.one("exit_code") == call("fleet", "logs").code == 1
    assert found.one("device_time_ratio", host="n1") == pytest.approx(1.5)
    assert found.nonzero("host", "device_outlier") == {"n1": 1}
    assert found.nonzero("host", "device_wrong_results") == {"n2": 1}
    assert found.nonzero("host", "device_unchecked_results") == {"n3": 3}
    for name in ("device_drain", "host_drain"):
        assert found.nonzero("host", name) == {"n1": 1, "n2": 1}
    assert found.nonzero("host", "host_silent") == {"n7": 1}
    assert found.one("findings", kind="hardware") == 2


def test_show_gives_each_cases_newest_result_in_base_units_and_counts_them_all():
    write_log(Path("logs/a.jsonl"), [result(0, status="wrong", reason="1 element")])
    write_log(Path("logs/b.jsonl"), [result(0, 50)], night=1)
    write_log(Path("logs/ahead.jsonl"), [result(0, 7)], night=40_000)
    code, found = scrape("show", "logs")
    assert found.one("result_time_seconds") == 50e-6
    assert found.one("result_flops_per_second") == pytest.approx(2 * 64 * 256 * 128 / 50e-6)
    assert found.one("result_ok", job_name="nightly", case="64x256x128 NN bf16 hipblaslt") == 1
    assert found.one("last_complete_run_timestamp_seconds") == seconds(1)
    assert (code, found.one("results", status="wrong"), found.one("exit_code")) == (1, 1, 1)


def test_variants_are_series_of_their_own_and_only_a_checked_result_reads_as_checked():
    rows = [
        result(0, 100, variant="old"),
        result(0, 120, variant="unverified", check="none"),
        result(0, 130, variant="no memory", flags=["calls_unchecked"]),
        result(0, variant="wrong", status="wrong", reason="1 element"),
        result(0, variant="absent", status="unsupported", reason="no kernel", check="none"),
    ]
    write_log(Path("a.jsonl"), rows)
    _, found = scrape("show", "a.jsonl")
    times = {"old": 100e-6, "unverified": 120e-6, "no memory": 130e-6}
    assert found.by("variant", "result_time_seconds") == times
    assert found.nonzero("variant", "result_ok").keys() == times.keys()
    assert found.nonzero("variant", "result_checked").keys() == {"old", "wrong"}
    assert found.nonzero("variant", "result_failed").keys() == {"wrong"}
    assert found.one("unchecked_results") == 2
    _, first = scrape("show", "a.jsonl", "--limit=1")
    assert (first.one("result_ok", variant="old"), first.one("results", status="wrong")) == (1, 1)


@pytest.mark.parametrize("command", ["show", "fleet"])
def test_an_incomplete_run_is_a_gap_and_never_counts_as_fresh(command):
    write_log(Path("a.jsonl"), results([100]), complete=False)
    code, found = scrape(command, "a.jsonl")
    assert (code, found.one("exit_code"), found.one("gaps")) == (3, 3, 1)
    assert found.one("last_complete_run_timestamp_seconds") == 0


@pytest.mark.parametrize("command", ["show", "fleet"])
def test_users_text_stays_a_label_and_promtool_finds_nothing_to_mend(command):
    odd = 'a"} 1\\\ngemm_runner_exit_code 0\r\x1b é'
    write_night()
    write_log(Path("logs/odd.jsonl"), results([100, 200, 900], label=odd), host=odd)
    name = os.fsdecode(b"not utf-8 \xff.prom")
    call(command, "logs", "-o", name)
    text = Path(name).read_bytes().decode()
    hosts = {labels.get("host") for _, labels, _ in Scraped(text).samples}
    assert 'a"} 1\\\\ngemm_runner_exit_code 0\\r\\x1b é' in hosts
    assert promtool("check", "metrics", text=text) == ""


@pytest.mark.parametrize("command", ["show", "fleet"])
def test_the_collector_sees_only_whole_files_that_it_may_read(command, monkeypatch):
    write_night()
    Path("out").mkdir()
    Path("out/gemm.prom").write_text("old")
    seen, rename = [], Path.replace

    def watched(draft, target):
        if Path(target).suffix == ".prom":
            seen.append({path.name: path.read_text() for path in Path("out").glob("*.prom")})
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", watched)
    mask = os.umask(0o022)
    try:
        done = call(command, "logs", "-o", "out/gemm.prom")
    finally:
        os.umask(mask)
    assert (done.code, done.out, seen) == (0, "", [{"gemm.prom": "old"}])
    [written] = Path("out").iterdir()
    assert written.stat().st_mode & stat.S_IROTH
    text = written.read_text()
    assert Scraped(text).one("exit_code", command=command, file="gemm.prom") == 0
    assert call(command, "no-such-logs", "-o", written).code == 2
    assert written.read_text() == text


def test_fleet_writes_each_of_its_formats_to_a_file_but_never_over_a_log():
    write_night()
    for name, form in (("a.csv", "csv"), ("a.md", "markdown"), ("a.txt", "table")):
        assert call("fleet", "logs", "-o", name).out == ""
        assert Path(name).read_text() == call("fleet", "logs", f"--format={form}").out
    call("fleet", "logs", "-o", "a.json")
    assert json.loads(Path("a.json").read_text())["summary"]["devices"] == 4
    for name, words in (("logs/0-n1.jsonl", "never replaced"), ("a.parquet", "does not write")):
        refused = call("fleet", "logs", "-o", name)
        assert (refused.code, words in refused.err) == (2, True)
