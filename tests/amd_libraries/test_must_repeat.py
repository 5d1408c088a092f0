"""Which of the real libraries' kernels are held to the same bits in every call."""

import itertools
import json
import os
import subprocess

import pytest

from runs import BOTH, shapes

#: An MI250X die, whose kernel files have both ways of adding up a split k.
DEVICE = {"arch": "gfx90a", "units": 110}
#: A long k and few tiles, which is where splitting k pays.
DEEP = {"m": 32, "n": 32, "k": 8192}
#: Prints the index and the promise of each solution that hipBLASLt lists for it.
LISTING = f"""
import json
from runner.backends import open_backend
from runner.backends.base import Addresses
from runner.devices.discovery import discover, open_device
from runner.model.backends import BACKENDS
from runner.model.case import Case
from runner.model.precision import Precision
from runner.model.problem import make_problem

device = open_device(discover("amd").devices[0])
a, b, d, workspace = (device.allocate(2**26) for _ in range(4))
problem = make_problem(precision=Precision.of("fp16"), **{DEEP})
case = Case(problem, "hipblaslt", workspace_bytes=2**26)
backend = open_backend(BACKENDS["hipblaslt"], device)
call = backend.prepare(case, Addresses(a, b, 0, d, workspace=workspace))
print(json.dumps([[each.token, call.must_repeat(each)] for each in call.candidates()]))
"""


@pytest.mark.parametrize("arch", ["gfx908", "gfx90a", "gfx1100", "gfx1201"])
def test_default_kernels_must_repeat_unless_atomics_are_allowed(real, libraries_of, arch):
    backends = [name for name in BOTH if name in libraries_of(arch)]
    cases = [shapes(48)[0] | {"atomics": atomics} for atomics in (False, True)]
    job = {"backends": backends, "precisions": ["fp16", "fp32"], "verify": "none", "shapes": cases}
    rows = real(job, arch=arch, compute=0).all_ok()
    promises = {(row["backend"], row["atomics"], row["must_repeat"]) for row in rows}
    assert promises == {(name, each, not each) for name in backends for each in (False, True)}


def test_a_split_k_must_repeat_only_if_a_second_kernel_adds_its_parts(real):
    done = subprocess.run(
        ["python3", "-c", LISTING],
        env=os.environ | real.environment(**DEVICE),
        capture_output=True,
        text=True,
        check=True,
    )
    listed = json.loads(done.stdout)
    loose = [index for index, must_repeat in listed if not must_repeat]
    fixed = [index for index, must_repeat in listed if must_repeat]
    chosen = [*loose[:4], *fixed[:: len(fixed) // 12]]
    job = {"backends": "hipblaslt", "precisions": "fp16", "workspace": "64MiB", "verify": "none"}
    ran = real(job | {"shapes": [DEEP], "algorithm": chosen}, **DEVICE, compute=0)
    # A call's line in the trace follows those of the kernels that it launched.
    added_afterwards = {
        call["solution"]
        for before, call in itertools.pairwise(ran.calls)
        if call["lib"] == "hipblaslt" and "PostGSU" in before["function"]
    }
    assert added_afterwards
    for row in ran.all_ok():
        is_split = row["workspace_used_bytes"] > 0
        assert row["must_repeat"] == (not is_split or row["algorithm"] in added_afterwards)
