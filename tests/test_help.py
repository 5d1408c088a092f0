"""Each ``--help`` is in whole sentences, and ends with examples that the command accepts."""

import shlex
from pathlib import Path

import click
import pytest

from runner.cli.main import COMMANDS, cli

from support import call

#: The files that the examples name, and that must exist for them to parse.
INPUTS = ("trace.json", "bench-output.txt", "results", "upgrade.jsonl", "tuned.json")


@pytest.mark.parametrize("name", [None, *COMMANDS])
def test_help_ends_with_examples_that_parse(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for each in INPUTS:
        Path(each).touch()
    Path("nightly.yaml").write_text("shapes: [8x8x8]")
    title, *lines = call(*filter(None, [name, "--help"])).out.split("\n\n")[-1].splitlines()
    assert title.strip() in ("Example:", "Examples:") and lines
    for line in lines:
        program, command, *arguments = shlex.split(line)
        assert (program, command) == ("gemm-runner", name or command) and len(line) <= 80
        given = cli.get_command(None, command).make_context(command, arguments).params
        if "precisions" in given and (job := given.get("source") or given.get("sources")):
            flags = [f"--precision={each}" for each in given["precisions"]]
            flags += [f"--where={each}" for each in given["where"]]
            assert call("validate", *job, *flags).code == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_explained_in_a_sentence(name):
    flags = [each for each in cli.get_command(None, name).params if isinstance(each, click.Option)]
    for text in (COMMANDS[name], *(flag.help for flag in flags)):
        assert text[0].isupper() and text.endswith(".") and len(text.split()) >= 3, text
