"""The three flags that take a percentage. What a bare number means to each is a promise."""

import click
import pytest

from runner.cli.import_ import _share
from runner.cli.main import cli

from support import call


def parsed(command, flag, text):
    (option,) = (each for each in cli.get_command(None, command).params if flag in each.opts)
    return option.callback(click.Context(cli), option, text)


@pytest.mark.parametrize(
    ("text", "threshold", "min_gain", "share"),
    [
        ("5%", 0.05, 0.05, 0.05),
        (" 2,5 % ", 0.025, 0.025, 0.025),
        ("5", 0.05, 0.05, 0.05),
        ("1", 0.01, 0.01, 1.0),
        ("0.05", 0.05, 0.0005, 0.05),
        ("0.5%", 0.005, 0.005, 0.005),
    ],
)
def test_each_flag_keeps_its_meaning(text, threshold, min_gain, share):
    found = parsed("compare", "--threshold", text), parsed("tune", "--min-gain", text), _share(text)
    assert found == pytest.approx((threshold, min_gain, share))


@pytest.mark.parametrize(("text", "warns"), [("0.05", True), ("0.05%", False), ("0", False)])
def test_a_bare_min_gain_below_one_gets_a_warning(tmp_path, text, warns):
    done = call("tune", tmp_path / "absent.yaml", "-o", tmp_path / "t.json", "--min-gain", text)
    assert ("--min-gain 0.05 means 0.05%. For 5%, write --min-gain 5%." in done.err) == warns
