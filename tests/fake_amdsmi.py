"""A stand-in for the ``amdsmi`` module, with the keys and units of ROCm 7.0.

    switches = fake_amdsmi.install(tmp_path, {bus: Gpu(), other_bus: Gpu(other_pids=[1])})
    run(job, gpus=2, **switches)

``buses(run, gpus=2)`` gives the stand-in GPUs' addresses. The settings are read at every call, so
a second ``install`` in the same folder changes what a running process sees.
"""

import json
import os
import sys
from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import IntEnum
from pathlib import Path


@dataclass
class Gpu:
    """One GPU: by default a healthy MI300X that nobody else uses. None makes a call fail."""

    #: Replace or add to the keys of ``HEALTHY_METRICS``.
    metrics: dict | None = field(default_factory=dict)
    #: Running totals among the metrics, with how far each rises at every call.
    rising: dict = field(default_factory=dict)
    #: The other processes that hold memory. Process 1 exists everywhere.
    other_pids: list | None = field(default_factory=list)
    #: Whether the list has the caller too, as a user of 1 GiB.
    lists_caller: bool = True
    ecc: bool = True
    corrected: int = 0
    #: A list gives a process each of its counts in turn, and then the last for ever.
    uncorrected: int | list = 0
    deferred: int = 0
    #: The state of each bad page: 0 out of use, 1 pending, 2 could not be taken out of use.
    bad_pages: list | None = field(default_factory=list)
    power_cap: int | None = 750_000_000
    energy_count: int | None = None
    compute_partition: str | None = "SPX"
    memory_partition: str | None = "NPS1"


HEALTHY_METRICS = {
    "current_gfxclk": 2100,
    "current_uclk": 1300,
    "current_socket_power": 600,
    "average_socket_power": "N/A",
    "temperature_hotspot": 60,
    "throttle_status": "N/A",
    "indep_throttle_status": "N/A",
    "accumulation_counter": 90_000,
    "ppt_residency_acc": 700,
    "prochot_residency_acc": 0,
    "socket_thm_residency_acc": 0,
    "vr_thm_residency_acc": 0,
    "hbm_thm_residency_acc": 0,
}


def buses(run, **switches):
    """The bus addresses of the stand-in GPUs, in order."""
    rows = run.command("devices", "--format=json", **switches).json
    return [row["bus_id"] for row in rows if row["kind"] == "amd"]


def install(folder, gpus):
    """Write the module and its GPUs, by bus address. Returns the switches for a run to use it."""
    settings = folder / "amdsmi.json"
    draft = settings.with_suffix(".draft")
    draft.write_text(json.dumps({bus: asdict(gpu) for bus, gpu in gpus.items()}))
    draft.replace(settings)
    (folder / "amdsmi.py").write_text(
        f"import sys, fake_amdsmi\nsys.modules[__name__] = fake_amdsmi.Library({str(settings)!r})\n"
    )
    return {"PYTHONPATH": ":".join([str(folder), str(Path(__file__).parent), *sys.path])}


class AmdSmiLibraryError(Exception):
    pass


def _supported(value):
    if value is None:
        raise AmdSmiLibraryError("AMDSMI_STATUS_NOT_SUPPORTED")
    return value


class Library:
    """What ``import amdsmi`` gives. A GPU's handle is its bus address."""

    AmdSmiGpuBlock = IntEnum("AmdSmiGpuBlock", {"UMC": 1})

    def __init__(self, settings):
        self._settings = Path(settings)
        self._calls = Counter()

    def _gpu(self, bus):
        return Gpu(**json.loads(self._settings.read_text())[bus])

    def _earlier_calls(self, *key):
        self._calls[key] += 1
        return self._calls[key] - 1

    def amdsmi_init(self):
        pass

    def amdsmi_get_processor_handles(self):
        return list(json.loads(self._settings.read_text()))

    def amdsmi_get_gpu_device_bdf(self, bus):
        return bus

    def amdsmi_get_gpu_metrics_info(self, bus):
        gpu, calls = self._gpu(bus), self._earlier_calls("metrics", bus)
        metrics = HEALTHY_METRICS | _supported(gpu.metrics)
        for key, step in ({"accumulation_counter": 100} | gpu.rising).items():
            metrics[key] += step * calls
        return metrics

    def amdsmi_get_gpu_process_list(self, bus):
        gpu = self._gpu(bus)
        pids = _supported(gpu.other_pids)
        if gpu.lists_caller:
            pids.append(os.getpid())
        return [{"pid": pid, "memory_usage": {"vram_mem": 2**30}} for pid in pids]

    def amdsmi_get_gpu_ecc_enabled(self, bus):
        return 0x7F if self._gpu(bus).ecc else 0

    def amdsmi_get_gpu_ecc_count(self, bus, block):
        gpu = self._gpu(bus)
        uncorrected = gpu.uncorrected
        if isinstance(uncorrected, list):
            uncorrected = uncorrected[min(self._earlier_calls("ecc", bus), len(uncorrected) - 1)]
        return {
            "correctable_count": gpu.corrected,
            "uncorrectable_count": uncorrected,
            "deferred_count": gpu.deferred,
        }

    def amdsmi_get_gpu_bad_page_info(self, bus):
        return [{"status": state} for state in _supported(self._gpu(bus).bad_pages)]

    def amdsmi_get_power_cap_info(self, bus):
        return {"power_cap": _supported(self._gpu(bus).power_cap)}

    def amdsmi_get_energy_count(self, bus):
        count = _supported(self._gpu(bus).energy_count)
        return {"energy_accumulator": count, "counter_resolution": 15.3, "timestamp": 0}

    def amdsmi_get_gpu_compute_partition(self, bus):
        return _supported(self._gpu(bus).compute_partition)

    def amdsmi_get_gpu_memory_partition(self, bus):
        return _supported(self._gpu(bus).memory_partition)
