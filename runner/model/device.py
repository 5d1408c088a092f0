"""What is known of a device."""

from dataclasses import dataclass, field

GPU_KINDS = ("amd", "nvidia")
DEVICE_KINDS = (*GPU_KINDS, "cpu")


@dataclass(frozen=True, slots=True)
class DeviceInfo:
    """One device, as its runtime describes it, with the libraries that it can use."""

    #: One of ``DEVICE_KINDS``.
    kind: str
    #: ``gfx942``, ``sm90`` or ``cpu``.
    arch: str
    #: Its position among the visible devices of its kind.
    index: int = 0
    name: str = ""
    uuid: str | None = None
    bus_id: str | None = None
    #: What followed the first colon of the reported name, such as ``sramecc+:xnack-``.
    arch_features: str = ""
    #: The numbers below are as the runtime reports them, and 0 where unknown (``plan --arch``).
    memory_bytes: int = 0
    #: Multiprocessors, which on RDNA are pairs of compute units; on the CPU, threads.
    units: int = 0
    clock_mhz: float = 0.0
    l2_bytes: int = 0
    memory_clock_mhz: float = 0.0
    memory_bus_bits: int = 0
    #: Versions of the runtime, the driver and each backend's library, by name.
    libraries: dict[str, str] = field(default_factory=dict, hash=False)
    #: Backends whose library could not be loaded, each with the reason.
    missing: dict[str, str] = field(default_factory=dict, hash=False)
    #: Backends whose library loads but has no kernel files for this target, each with the reason.
    without_kernels: dict[str, str] = field(default_factory=dict, hash=False)

    @property
    def model(self) -> tuple[str, str, str, int]:
        """What like devices have in common. They can share a job's cases and its searches."""
        return self.kind, self.arch, self.name, self.units

    def __str__(self) -> str:
        return "the CPU" if self.kind == "cpu" else f"device {self.index} ({self.arch})"


@dataclass(frozen=True, slots=True)
class DeviceSearch:
    """The outcome of looking for one kind of device."""

    kind: str
    devices: tuple[DeviceInfo, ...] = ()
    #: Why there are none, and what to do.
    problem: str | None = None
    #: Whether the machine seems to have such a GPU, although none was found.
    broken: bool = False
    #: Why there may be more devices than were found.
    warning: str | None = None
