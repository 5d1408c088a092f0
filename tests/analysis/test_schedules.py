"""What is a night and what a rerun, and who is due, however the job is started."""

import pytest
from plain_nights import (
    ABSENT,
    WRONG,
    listed,
    nights,
    on_nights,
    run,
    submit,
    summary,
    unchanged,
)

import standin
from support import events, gemm_runner, read_records


def test_a_whole_run_in_the_morning_does_not_make_the_night_a_rerun(tmp_path):
    nights(tmp_path, range(9))
    nights(tmp_path, [8], hours=11)
    nights(tmp_path, [9], range(3))
    assert summary(tmp_path)["silent"] == ["n3"]


def test_nor_does_it_hide_a_gpu_that_is_lost_that_night(tmp_path):
    for night in range(9):
        submit(tmp_path, night)
    submit(tmp_path, 8, hours=11)
    submit(tmp_path, 9, change=lambda _, host, gpu, case: ABSENT if host == gpu == 1 else {})
    assert (listed(tmp_path, "kind"), listed(tmp_path, "host")) == (["hardware"], ["n1"])


def test_an_early_night_with_most_hosts_dead_is_no_rerun(tmp_path):
    nights(tmp_path, range(9))
    run(tmp_path, 9, 0, hours=-2)
    assert summary(tmp_path)["silent"] == ["n1", "n2", "n3"]


def test_one_case_on_one_host_is_a_rerun_whenever_it_runs(tmp_path):
    nights(tmp_path, job="a")
    nights(tmp_path, range(7), job="b", cases=[7, 8], hours=0.1)
    run(tmp_path, 9, 1, job="a", gpus=1, cases=[0], hours=23.5)
    run(tmp_path, 9, 0, job="b", gpus=1, cases=[7], hours=3)
    assert (listed(tmp_path, "kind"), listed(tmp_path, "job")) == (["stopped_job"], ["b"])


def own_crons(folder, hours, change=unchanged, last_night_of_n2=9):
    for night in range(10):
        for host, hour in enumerate(hours):
            if host != 2 or night <= last_night_of_n2:
                run(folder, night, host, change, hours=hour)


@pytest.mark.parametrize("hours", [(0, 7, 14), (0, 6, 12, 18), (0, 0, 0, 13)], ids=str)
def test_hosts_that_start_at_their_own_hours_are_each_expected_then(tmp_path, hours):
    own_crons(tmp_path / "healthy", hours)
    assert listed(tmp_path / "healthy", "text") == []
    own_crons(tmp_path / "dead", hours, last_night_of_n2=5)
    assert summary(tmp_path / "dead")["silent"] == ["n2"]
    own_crons(tmp_path / "lost", hours, lambda n, h, g, _: ABSENT if n > 6 and h == 2 and g else {})
    assert listed(tmp_path / "lost", "host") == ["n2"]


@pytest.mark.parametrize("hours", [range(0, 72, 6), (0, 1, 2), (0, 1, 24, 25, 48, 49)], ids=str)
def test_the_only_job_has_never_stopped(tmp_path, hours):
    for hour in hours:
        run(tmp_path, 0, 0, hours=hour)
    assert listed(tmp_path, "text") == []


def test_a_job_that_is_renamed_still_expects_its_hosts(tmp_path):
    nights(tmp_path, range(8), job="a")
    nights(tmp_path, [8, 9], range(3), job="b")
    assert (listed(tmp_path, "kind"), listed(tmp_path, "host")) == (["silent"], ["n3"])


def test_runs_within_minutes_are_not_three_clean_nights(tmp_path):
    nights(tmp_path, hosts=[0], change=lambda n, _, g, c: WRONG if (n, g, c) == (9, 0, 0) else {})
    for minutes in (0, 2, 4):
        run(tmp_path, 9, 0, hours=14 + minutes / 60)
    assert listed(tmp_path, "devices") == [["n0:0"]]


def test_ids_that_count_upwards_order_the_nights_against_the_clocks(tmp_path):
    for night in range(9):
        nights(tmp_path, [night], submission_id=f"s{night}")
    nights(tmp_path, [9], change=on_nights([9], factor=1.3), hours=-50, submission_id="s9")
    verdict = summary(tmp_path)
    assert verdict["exit_code"] == 1 and {each["kind"] for each in verdict["remarks"]} == {"clock"}


@pytest.mark.parametrize("hosts", [1, 4])
def test_a_log_dated_far_ahead_is_doubted_though_that_day_has_come(tmp_path, hosts):
    for night in range(10):
        for host in range(hosts):
            hours = 400 * 24 * ((night, host) == (5, 0))
            run(tmp_path, night, host, on_nights([9], factor=1.5), hours=hours)
    verdict = summary(tmp_path)
    assert any("check the clock of n0" in each["text"] for each in verdict["remarks"])
    # Without other hosts, nothing shows that it is an old log.
    assert (len(verdict["findings"]), verdict["silent"]) == (int(hosts > 1), [])


def test_an_empty_log_that_nothing_dates_is_a_gap_until_it_is_accepted(tmp_path):
    nights(tmp_path)
    (tmp_path / "1234.jsonl").touch()
    assert summary(tmp_path)["exit_code"] == 3
    assert summary(tmp_path, "--accept=2025-03-10")["exit_code"] == 0


def test_a_node_that_was_accepted_as_drained_is_due_once_it_is_resumed(tmp_path):
    submit(tmp_path, 4)
    submit(tmp_path, 5, range(3), drained=[3])
    submit(tmp_path, 6, range(3))
    [gap] = summary(tmp_path, "--accept=2025-03-06")["gaps"]
    assert (
        gap == "no results from n3 since 2025-03-07 (if this is expected, add --accept 2025-03-07)"
    )
    assert summary(tmp_path, "--accept=2025-03-07")["exit_code"] == 0


def test_a_filter_by_tag_does_not_hide_a_night_that_left_no_log(tmp_path):
    submit(tmp_path, 0, tags={"rack": "a"})
    submit(tmp_path, 1, reporting=[])
    assert summary(tmp_path, "--where", "tag.rack=a")["silent"] == ["n0", "n1", "n2", "n3"]


def on_stand_ins(tmp_path, command, *flags, gpus=2, **variables):
    job = tmp_path / "job.yaml"
    job.write_text("precisions: bf16\nshapes: [32x32x32, 64x32x32]\n")
    env = standin.environment(arch="gfx942", gpus=gpus) | variables
    return gemm_runner(command, job, *flags, env=env)


def test_a_folder_of_checks_shows_a_lost_gpu(tmp_path):
    for gpus in (2, 1):
        on_stand_ins(tmp_path, "check", "-o", tmp_path / "logs", "--state", tmp_path, gpus=gpus)
    assert any("had 2 devices" in text for text in listed(tmp_path / "logs", "text"))


def test_a_run_that_is_resumed_on_another_host_loses_no_gpu(tmp_path):
    log = tmp_path / "logs/a.jsonl"
    on_stand_ins(tmp_path, "run", "-o", log, SLURMD_NODENAME="n0")
    first = events(read_records(log), "result")[0]["seq"]
    log.write_text("".join(log.read_text().splitlines(keepends=True)[: first + 1]))
    assert on_stand_ins(tmp_path, "run", "-o", log, "--resume", SLURMD_NODENAME="n1").code == 0
    on_stand_ins(tmp_path, "run", "-o", log.parent, SLURMD_NODENAME="n1")
    assert not any("devices, but has had only" in text for text in listed(log.parent, "text"))
