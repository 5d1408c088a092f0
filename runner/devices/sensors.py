"""Finds the sensors of a device of any kind."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from runner.devices.amd_sensors import AmdSensors
from runner.devices.nvidia_sensors import NvidiaSensors
from runner.devices.optional import attempt
from runner.devices.sensor_base import Sensors
from runner.model.device import DeviceInfo
from runner.model.result import Readings
from runner.model.table import Table

_BY_KIND: Table[Callable[[DeviceInfo], Sensors]] = Table(
    "kind of device", {"amd": AmdSensors, "nvidia": NvidiaSensors, "cpu": lambda _: Sensors()}
)


@cache
def sensors_of(info: DeviceInfo) -> Sensors:
    """Return a device's sensors. They read nothing if the vendor's library does not find it."""
    find = _BY_KIND[info.kind]
    return attempt(lambda: find(info)) or Sensors()


def read_idle(info: DeviceInfo) -> Readings:
    """Return the readings of a device that this process has not opened. This never fails."""
    sensors = sensors_of(info)
    readings = sensors.with_condition(sensors.moment())
    return replace(readings, other_processes=sensors.other_processes(opened=False))
