"""What tuning wins over graph-replayed torch.matmul. Arguments choose among the four lists.

Our times are the median of five processes, none of which did the tuning.
"""

import statistics
import sys

import product
import torch_peer
from problem_lists import FINITE_ELEMENT, MIXED, UNALIGNED, key, shape


def side_by_side(shapes, peer_shapes, *flags, **settings):
    ours, theirs = [], []
    for _ in range(5):
        outcome = product.run(shapes, *flags, **settings)
        assert not any("tuning_not_used" in row["flags"] for row in outcome.data)
        ours.append(outcome.times())
        theirs.append(torch_peer.graph_times(peer_shapes))
    return product.median_times(ours), product.median_times(theirs)


def tuned_gains(shapes, **settings):
    tuned = product.tune(shapes, **settings)
    assert tuned.code == 0, tuned.messages
    ours, theirs = side_by_side(shapes, shapes, "--tuning", tuned.path, **settings)
    gains = product.ratios(theirs, ours)
    for row in tuned.data:
        case = key(row)
        print(
            f"  {product.name(case):26} {theirs[case]:8.2f} {ours[case]:8.2f} us "
            f"{gains[case]:6.3f} ({row['gain']:.3f} in tune, {row['candidates']:4} candidates) "
            f"{row['backend']} {row['algorithm'] or ''} {row['n_batch'] or ''}"
        )
    return ours, gains, tuned.seconds / len(shapes)


def mixed():
    _, gains, seconds = tuned_gains(MIXED, backends="cublaslt")
    mean, worst = product.geometric_mean(gains), min(gains.values())
    print(
        f"mixed list: {mean:.3f} times faster, worst case {worst:.3f}, {seconds:.2f} s a case: "
        f"{product.verdict(mean >= 1.055 and worst >= 1 / 1.03 and seconds <= 2)}"
    )


def unaligned():
    """The copies exist only inside tune, so each of five processes measures the advice anew."""
    ours, copied, theirs = [], [], []
    for _ in range(5):
        rows = product.tune(UNALIGNED, "--advice-only", backends="cublaslt").data
        ours.append({key(row): row["advice_time_us"] for row in rows})
        copied.append({key(row): row["advice_time_with_copies_us"] for row in rows})
        theirs.append(torch_peer.graph_times(UNALIGNED))
    peer = product.median_times(theirs)
    alone, counted = (product.ratios(peer, product.median_times(each)) for each in (ours, copied))
    for case in peer:
        gains = f"{alone[case]:6.2f} {counted[case]:6.2f}"
        print(f"  {product.name(case):26} {peer[case]:8.1f} us {gains}")
    first, second = product.geometric_mean(alone), product.geometric_mean(counted)
    print(
        f"unaligned list: padded {first:.2f} times faster, {second:.2f} with every copy: "
        f"{product.verdict(first >= 4 and second >= 2)}"
    )


def finite_element():
    ours, gains, seconds = tuned_gains(FINITE_ELEMENT)
    thin = [
        each for each in FINITE_ELEMENT if each["n"] == 1_024_000 and each["m"] + each["k"] <= 16
    ]
    floor = product.median_times([torch_peer.copy_times(thin) for _ in range(5)])
    over = product.ratios(ours, floor)
    for case, ratio in over.items():
        print(f"  {product.name(case):26} {ratio:.2f} times a device copy")
    mean = product.geometric_mean(gains)
    print(
        f"finite-element list: {mean:.2f} times faster, {seconds:.2f} s a case; over a copy: "
        f"median {statistics.median(over.values()):.2f}, worst {max(over.values()):.2f}: "
        f"{product.verdict(mean >= 2.1 and max(over.values()) <= 1.25)}"
    )


def much_arithmetic():
    """The finite-element shape with the most arithmetic for each byte, as a rate of bytes."""
    shapes = [shape(64, 700_000, 27, "NN", precision) for precision in ("fp64", "fp32")]
    ours, _, _ = tuned_gains(shapes)
    for (m, n, k, _, precision), time_us in ours.items():
        nbytes = (m * k + k * n + m * n) * {"fp64": 8, "fp32": 4}[precision]
        print(f"{m}x{n}x{k} {precision}: {nbytes / time_us / 1000:.0f} GB/s")


if __name__ == "__main__":
    print(torch_peer.card())
    lists = {
        "mixed": mixed,
        "unaligned": unaligned,
        "finite-element": finite_element,
        "64x27": much_arithmetic,
    }
    for chosen in sys.argv[1:] or lists:
        lists[chosen]()
