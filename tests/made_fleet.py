"""A made-up fleet with one of each trouble, for the tests of the page."""

import random

from made_logs import result, write_log

NIGHTS, HOSTS, GPUS = 20, 8, 4
#: Each case's shape, calls and usual time. The first two are bound by memory.
CASES = [
    ((8192, 1, 8192), 64, 36.0),
    ((28672, 16, 4096), 32, 63.0),
    ((4096, 4096, 4096), 32, 210.0),
    ((8192, 8192, 8192), 1, 1700.0),
    ((6144, 512, 4096), 32, 70.0),
    ((1024, 1024, 1024), 4, 9.0),
]
#: Host 2's GPU 1 is this much slower from this night on.
SLOW, SLOW_FROM = 1.14, 12
#: This case is this much slower everywhere from this night on, with a new library.
STEPPED, STEP, STEP_FROM = 4, 1.2, 15
#: The nights on which host 5's GPU 3 gets case 2 wrong.
WRONG_NIGHTS = (9, 19)


def host_name(number):
    return f"cluster-east-rack07-node{number:02}.hpc.example.org"


def write_fleet(folder):
    """Write the logs, and return each time by night, host, GPU and case. Host 7 is down tonight."""
    chance, times = random.Random(0), {}
    for night in range(NIGHTS):
        for host in range(HOSTS - (night == NIGHTS - 1)):
            rows = []
            for gpu in range(GPUS):
                for index, (shape, calls, time_us) in enumerate(CASES):
                    keys = {"library": "2.0" if night >= STEP_FROM else "1.0"}
                    if (host, gpu) == (2, 1) and night >= SLOW_FROM:
                        time_us *= SLOW
                    if index == STEPPED and night >= STEP_FROM:
                        time_us *= STEP
                    if (host, gpu, index) == (5, 3, 2) and night in WRONG_NIGHTS:
                        keys |= {"status": "wrong", "reason": "17 elements are out of tolerance"}
                    time_us = round(time_us * chance.gauss(1, 0.003), 4)
                    times[night, host, gpu, index] = time_us
                    rows.append(
                        result(index, time_us, shape=shape, calls=calls, device=gpu, **keys)
                    )
            write_log(
                folder / f"{night}" / f"{host}.jsonl", rows, host=host_name(host), night=night
            )
    return times
