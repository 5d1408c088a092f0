"""Fetches AMD's libraries from Debian's unstable suite, and unpacks them without installing."""

import platform
import re
import subprocess
import sys
import tarfile
from collections.abc import Collection, Iterable
from pathlib import Path

from standin.build import BuildError

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
#: The packages whose names never change. Each depends on the current library's package.
DEVELOPMENT_PACKAGES = ("librocblas-dev", "libhipblaslt-dev")
#: These need a GPU's driver, so fakes take their place.
FAKED_PACKAGES = ("libamdhip64", "librocm-smi")

_KEPT_FILE = re.compile(r".*(\.so(\.\d+)*|/library/[^/]+|/(rocblas|hipblaslt)-bench)")
_TARGET = re.compile(r"gfx[0-9a-f]+")
# The system's own hooks would act on the system's own caches.
_APT_CONFIGURATION = """\
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "-";
Dir::Etc::Preferences "-";
Dir::Etc::PreferencesParts "-";
Dir::State::Lists "{folder}/lists";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}/cache";
APT::Default-Release "";
APT::Sandbox::User "root";
Acquire::Retries "3";
"""


def download(folder: Path) -> None:
    """Put the libraries, their benches and all that those need into `folder`, as .deb files."""
    for name in ("lists/partial", "cache/archives/partial"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / "status").touch()
    (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {_mirror()} unstable main\n")
    (folder / "apt.conf").write_text(_APT_CONFIGURATION.format(folder=folder))
    _apt(folder, "apt-get", "update", "--error-on=any")
    libraries = [
        name
        for package in DEVELOPMENT_PACKAGES
        for name in _dependencies(folder, package)
        if name.startswith(package.removesuffix("-dev"))
    ]
    wanted, waiting = set(), [*libraries, *(f"{name}-bench" for name in libraries)]
    while waiting:
        package = waiting.pop()
        if package not in wanted and not package.startswith(FAKED_PACKAGES):
            wanted.add(package)
            waiting += _dependencies(folder, package)
    print(f"downloading {' '.join(sorted(wanted))}", file=sys.stderr)
    _apt(folder, "apt-get", "download", *wanted)


def unpack(packages: Iterable[Path], root: Path, targets: Collection[str], shared: bool) -> None:
    """Unpack these targets' kernel files. With `shared`, also the files that all targets need."""

    def is_wanted(name: str) -> bool:
        # The fake devices report xnack-, and rocBLAS loads only the code that is built for that.
        if not _KEPT_FILE.fullmatch(name) or "/gconv/" in name or "xnack+" in name:
            return False
        target = _TARGET.search(name)
        return target[0] in targets if target else shared

    for package in packages:
        command = ["dpkg-deb", "--fsys-tarfile", package]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE) as dpkg,
            tarfile.open(fileobj=dpkg.stdout, mode="r|", bufsize=2**16) as archive,
        ):
            for member in archive:
                if is_wanted(member.name):
                    archive.extract(member, root, filter="tar")
            dpkg.stdout.read()
        if dpkg.returncode != 0:
            raise BuildError(f"{package} is damaged. Remove {package.parent}, and try again.")


def _mirror() -> str:
    """The archive from which the system takes its own release."""
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian" or platform.machine() != "x86_64":
        raise BuildError("AMD's real libraries are Debian's amd64 packages: use such a system")
    release = f"Release: {system['VERSION_CODENAME']}"
    listing = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", release]
    mirrors = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()
    if not mirrors:
        raise BuildError(f"apt has no source for {system['VERSION_CODENAME']}: add one and retry")
    return mirrors[0]


def _dependencies(folder: Path, package: str) -> list[str]:
    """What the package depends on. Of alternatives, the first."""
    record = _apt(folder, "apt-cache", "show", "--no-all-versions", package)
    depends = re.search(r"^Depends: (.*)", record, re.MULTILINE)
    return [entry.split()[0] for entry in depends[1].split(",")] if depends else []


def _apt(folder: Path, program: str, *arguments: str) -> str:
    command = [program, "--config-file", folder / "apt.conf", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BuildError(f"{program} {arguments[0]} failed:\n{done.stderr}")
    return done.stdout
