"""The shared phrases of messages read well at their edge values."""

import pytest

from runner.analysis.names import speed_against
from runner.model.outcomes import outcome_text


@pytest.mark.parametrize(
    ("new_us", "base_us", "words"),
    [
        (100, 100, "about as fast as"),
        (102, 100, "about as fast as"),
        (100, 102, "about as fast as"),
        (104, 100, "4% slower than"),
        (112, 100, "12% slower than"),
        (250, 100, "2.5 times slower than"),
        (100, 104, "1.04 times as fast as"),
        (100, 210, "2.1 times as fast as"),
        (1, 1500, "1,500.0 times as fast as"),
    ],
)
def test_a_ratio_of_times_is_told_as_a_speed(new_us, base_us, words):
    assert speed_against(new_us / base_us) == words


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"status": "wrong", "reason": "D[0, 1] is 3"}, "gave a wrong result (D[0, 1] is 3)"),
        ({"status": "wrong", "reason": "3 (exact)"}, "gave a wrong result: 3 (exact)"),
        ({"status": "timed_out"}, "timed out"),
        ({"status": "failed", "reason": "x\nTraceback (most recent call last):"}, "failed (x)"),
        ({"status": "melted"}, "had the status melted"),
        ({"status": "ok", "flags": ["under_floor", "noisy"]}, "ran below min_tflops (noisy)"),
        ({"status": "ok", "notes": ["no floor applies"]}, "ran with no min_tflops for its device"),
    ],
)
def test_a_result_is_told_as_what_became_of_its_case(row, words):
    assert outcome_text(row) == words
