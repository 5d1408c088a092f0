"""Fetch AMD's real libraries, and print the `export` lines that point a shell at them."""

import argparse
import re
import shlex

from real_rocm import TESTED_TARGETS, build, environment
from standin.build import BuildError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m real_rocm", description=__doc__)
    parser.add_argument("--arch", default="gfx90a", help="a name, or a comma list to mix devices")
    parser.add_argument("--gpus", type=int, default=1, help="number of devices")
    parser.add_argument("--fault", default="", help="see tests/standin/README.md")
    parser.add_argument(
        "--compute", choices=("0", "1"), default="1", help="0 skips the arithmetic (verify: none)"
    )
    parser.add_argument("--for-tests", action="store_true", help="only fetch what the tests use")
    options = parser.parse_args()
    if not re.fullmatch(r"gfx[0-9a-f]+(,gfx[0-9a-f]+)*", options.arch):
        parser.error(f"{options.arch!r} is not a target such as gfx90a, gfx1100 or gfx1201")
    try:
        build.fetch(TESTED_TARGETS if options.for_tests else options.arch.split(","))
        variables = environment(
            options.arch, gpus=options.gpus, fault=options.fault, compute=options.compute
        )
    except BuildError as error:
        parser.exit(1, f"{error}\n")
    if not options.for_tests:
        for name, value in variables.items():
            print(f"export {name}={shlex.quote(value)}")


if __name__ == "__main__":
    main()
