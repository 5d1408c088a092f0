"""Where a part of a guide runs. Each stage prepares a shell, and yields the words for its label."""

import json
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

from guide_shell import ROOT

sys.path.insert(0, str(ROOT / "tests"))

#: Whether the stand-ins have the kernel compiler, as ROCm does. Without it, every run warns.
WITH_HIPRTC = True
_STAND_IN = "which compute on the CPU, so the times mean nothing"
_TINY_MODEL = {
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 256,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 8,
    "head_dim": 16,
    "vocab_size": 512,
    "dtype": "bfloat16",
}


@contextmanager
def real_gpu(shell):
    shell.variables["SLURMD_NODENAME"] = "node1"
    listed = shell.run("gemm-runner devices --format json 2>/dev/null")
    names = [each["name"] for each in json.loads(listed) if each["kind"] != "cpu"]
    if len(names) != 1:
        raise RuntimeError(f"the guides are written for one GPU, and this machine has {names}")
    yield f"one {names[0]}"


@contextmanager
def stand_in_gpu(shell):
    _use_stand_ins(shell, gpus=1)
    _shrink(shell)
    shell.save("qwen3-32b/config.json", json.dumps(_TINY_MODEL))  # A path wins over a name.
    shell.save("small-check.yaml", _bundled_job("node-check").replace("500ms", "2ms"))
    shell.edits["gemm-runner check"] += " small-check.yaml"
    yield f"a rehearsal with much smaller sizes on stand-in libraries, {_STAND_IN}"


@contextmanager
def cpu_without_triton(shell):
    _shrink(shell)
    shell.save("plain.py", "def matmul(x, w):\n    return (x.astype('f') @ w).astype(x.dtype)\n")
    shell.edits["kernels/triton_matmul.py"] = "plain.py"
    shell.edits["gemm-runner run"] = "gemm-runner run --devices cpu"
    yield "a rehearsal with much smaller sizes on a CPU, with NumPy in place of the Triton kernel"


@contextmanager
def slurm_cluster(shell):
    from local_cluster import local_cluster

    with local_cluster():
        yield "a real Slurm, with three nodes on one machine and no GPU"


@contextmanager
def faulty_nodes(shell):
    from local_cluster import local_cluster

    _use_stand_ins(shell, gpus=2)
    _shrink(shell)
    shell.save("node-acceptance", _bundled_job("node-acceptance").replace("10s", "5ms"))
    prolog = shell.add_tool(
        "plant-faults",
        "case $SLURMD_NODENAME in\n"
        "n2) echo export STANDIN_FAULT=slow:device=1,factor=1.15;;\n"
        "n3) echo export STANDIN_FAULT=wrong:device=0,m=64,k=64,lib=rocblas;;\n"
        "esac",
    )
    with local_cluster(f"TaskProlog={prolog}"):
        yield (
            "a real Slurm with three nodes on one machine, and much smaller sizes. The GPUs are "
            f"stand-ins, {_STAND_IN}. One was made slow and one wrong"
        )


@contextmanager
def two_installations(shell):
    import standin

    # Only the newer stand-in has a solution with this index.
    shell.variables |= standin.switches(fault="slow:solution=30,n=16,factor=1.2")
    for path, release in {"/opt/rocm-6.4": "6", "/opt/rocm-7.2": "7"}.items():
        installation = standin.environment(release, rtc=WITH_HIPRTC)["ROCM_PATH"]
        shell.edits[path], shell.aliases[installation] = installation, path
    yield (
        f"stand-ins for two ROCm releases, {_STAND_IN}. No AMD GPU ran it. "
        "One shape was made slower in the newer release"
    )


@contextmanager
def simulated_fleet(shell):
    from made_logs import FIRST_NIGHT, result
    from simulated_cluster import WRONG, Cluster, Effect, Noise

    #: The shapes of the guide's job, with made-up times in microseconds.
    times = {
        (8192, 8192, 8192): 1700.0,
        (6144, 1, 4096): 16.0,
        (6144, 128, 4096): 21.0,
        (6144, 2048, 4096): 165.0,
    }

    class Fleet(Cluster):
        def _case(self, case):
            shape, time_us = list(times.items())[case]
            return result(case, 1.0, shape=shape), time_us, 0.004

    fleet = Fleet(shell.folder / "results", nodes=8, gpus=4, noise=Noise(), cases=len(times))
    slow, wrong = fleet.nodes[3], fleet.nodes[6]
    first_night = (datetime.now(UTC) - FIRST_NIGHT).days - 13  # The last was last night.
    for night in range(14):
        if night == 8:
            fleet.effects.append(Effect(1.2, cases=[2]))
            for node in fleet.nodes:
                node.library = "1.1.0"
        if night == 11:
            fleet.effects.append(Effect(1.14, nodes=[slow], card=slow.cards[1]))
        if night == 13:
            fleet.effects.append(Effect(keys=WRONG, nodes=[wrong], card=wrong.cards[2], cases=[0]))
        fleet.run(first_night + night)
    yield (
        "a simulated fleet of 8 nodes over 14 nights, with made-up times. Three faults were "
        "planted: a slow GPU, a wrong result, and a library update that slows one shape"
    )


def _use_stand_ins(shell, **switches):
    import standin

    shell.variables |= standin.environment(rtc=WITH_HIPRTC, **switches)


def _shrink(shell):
    """Divide every size of 1,000 or more by 64."""
    shell.edits[r"(?<!\d)\d{4,5}(?!\d)"] = lambda size: str(int(size[0]) // 64)


def _bundled_job(name):
    return (ROOT / f"configs/{name}.yaml").read_text()


#: For each choice of ``--on``, the stages that it runs, by the names in the pages.
STAGES = {
    "gpu": {"gpu": real_gpu, "gpu-with-triton": real_gpu},
    "rehearsal": {"gpu": stand_in_gpu, "gpu-with-triton": cpu_without_triton},
    "simulated": {
        "slurm": slurm_cluster,
        "faulty-nodes": faulty_nodes,
        "two-installations": two_installations,
        "simulated-fleet": simulated_fleet,
    },
}
