"""Print the `export` lines that point a shell at the stand-ins."""

import argparse
import shlex
import shutil

from standin import environment
from standin.build import RELEASES, BuildError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m standin", description=__doc__)
    parser.add_argument("--arch", default="gfx942", help="a name, or a comma list to mix devices")
    parser.add_argument("--gpus", type=int, default=1, help="number of devices")
    parser.add_argument("--rocm", choices=RELEASES, default="7", help="release to imitate")
    parser.add_argument("--fault", default="", help="see tests/standin/README.md")
    parser.add_argument("--trace", help="file that gets one JSON line for each compute call")
    parser.add_argument(
        "--rtc",
        type=int,
        choices=(0, 1),
        default=int(shutil.which("g++") is not None),
        help="offer the kernel compiler (default: if g++ is installed)",
    )
    options = parser.parse_args()
    try:
        variables = environment(
            options.rocm,
            bool(options.rtc),
            arch=options.arch,
            gpus=options.gpus,
            fault=options.fault,
            trace=options.trace,
        )
    except BuildError as error:
        parser.exit(1, f"{error}\n")
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
