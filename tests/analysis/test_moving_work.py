"""Slowdowns where cases land on other devices every night, and what a finding then says."""

import random
import re

from plain_nights import ABSENT, WRONG, listed, nights, on_nights, run, submission_id, summary

from support import call


def on_any_host(folder, change, hosts=10):
    for night in range(10):
        run(folder, night, night % hosts, change, submission_id=submission_id(night))


def test_a_task_that_lands_on_a_new_host_is_held_against_its_model(tmp_path):
    on_any_host(tmp_path, on_nights([9], factor=2))
    assert listed(tmp_path, "devices") == [["n9:0", "n9:1"]]
    compared = call("compare", tmp_path)
    assert (compared.code, "Regressions: 12 slower" in compared.out) == (1, True)


def test_its_timer_is_held_against_the_other_hosts_too(tmp_path):
    on_any_host(tmp_path, on_nights([9], factor=2, timer="stream"))
    assert listed(tmp_path, "kind") == ["timer"]


def test_a_mended_slowdown_is_not_held_against_the_hosts_that_saw_it(tmp_path):
    on_any_host(tmp_path, on_nights([7, 8], factor=1.2), hosts=5)
    assert listed(tmp_path, "text") == []


def test_two_faster_nights_on_all_devices_are_the_new_normal(tmp_path):
    nights(tmp_path, range(13), change=on_nights([10, 11], factor=0.9))
    assert [since[:10] for since in listed(tmp_path, "since")] == ["2025-03-13"]


def test_one_faster_night_is_not(tmp_path):
    nights(tmp_path, range(13), change=on_nights([11], factor=0.9))
    assert listed(tmp_path, "text") == []


def test_shards_that_stay_slower_are_a_finding_from_their_first_night(tmp_path):
    for night in range(10):
        for shard, host in enumerate(random.Random(night).sample(range(64), 3)):
            keys = {"shard": shard + 1, "shards": 3, "submission_id": submission_id(night)}
            slower = on_nights(range(7, 10), factor=1.2)
            run(tmp_path, night, host, slower, cases=[2 * shard, 2 * shard + 1], **keys)
    assert [since[:10] for since in listed(tmp_path, "since")] == ["2025-03-08"]


def test_a_spread_case_is_slower_on_its_new_gpu(tmp_path):
    def dealt(night, host, gpu, case):
        if (case + night) % 2 != gpu:
            return ABSENT
        return {"factor": 1.3} if (night, case) == (1, 2) else {}

    nights(tmp_path, range(2), range(2), dealt, distribute="spread")
    [text] = listed(tmp_path, "text")
    assert text.startswith("192x256x128")


def test_the_date_that_accepts_an_old_step_leaves_a_newer_fault(tmp_path):
    def change(night, host, gpu, case):
        step = 1.2 if night > 4 and case == 0 else 1
        return {"factor": step * (1.4 if (night, host, gpu) == (9, 2, 0) else 1)}

    nights(tmp_path, change=change)
    [old] = [text for text in listed(tmp_path, "text") if "since 2025-03-06" in text]
    assert "--accept 2025-03-06" in old
    assert listed(tmp_path, "devices", "--accept=2025-03-06") == [["n2:0"]]


def test_a_filter_by_host_leaves_the_host_its_peers(tmp_path):
    nights(tmp_path, change=lambda _, host, *__: {"factor": 1.3} if host == 3 else {})
    assert summary(tmp_path, "--where", "host=n3")["drain"].count("n3:0") == 1
    sound = summary(tmp_path, "--where", "host=n2")
    assert (sound["exit_code"], sound["devices"]) == (0, 2)


def test_findings_in_two_jobs_name_their_job(tmp_path):
    nights(tmp_path, change=on_nights([9], factor=1.3), job="a")
    nights(tmp_path, change=on_nights([9], factor=1.3), job="b", cases=[7, 8, 9], hours=0.2)
    named = [re.match(r"Model A as a whole in (\w)", text)[1] for text in listed(tmp_path, "text")]
    assert sorted(named) == ["a", "b"]


def test_a_case_that_was_wrong_and_is_now_unsupported_is_not_said_to_pass(tmp_path):
    def change(night, host, gpu, case):
        if night < 8 or (host, gpu, case) != (0, 0, 0):
            return {}
        return WRONG if night == 8 else {"status": "unsupported", "reason": "no"}

    nights(tmp_path, change=change)
    [text] = listed(tmp_path, "text")
    assert "no longer runs" in text
