"""Ids, shards, plans, digests and each command's JSON change only when someone means them to."""

import json

from pinned.__main__ import STORED, outputs_of
from pinned.outputs import fingerprint
from support import ROOT


def test_the_outputs_are_those_that_were_pinned(tmp_path):
    outputs, stored = outputs_of(ROOT, tmp_path / "now"), json.loads(STORED.read_text())
    found = {name: fingerprint(text) for name, text in outputs.items()}
    assert found == stored, "see what changed with: make pinned AGAINST=HEAD"
