"""Comparing whole outputs: places, slack and memory, against plain loops and exact sums."""

import itertools
import random

import ml_dtypes
import numpy as np
import pytest

from runner.devices.cpu import Cpu
from runner.measure.fills import period
from runner.measure.host_inspector import HostInspector
from runner.measure.matrix import NO_SLACK, Comparison, Slack
from runner.measure.slack import slack_between_calls
from runner.model.case import Case
from runner.model.layout import Layout
from runner.model.precision import Precision
from runner.model.problem import make_problem


def test_each_index_of_a_layout_is_one_element_or_padding():
    draw, tried = random.Random(0), 0
    while tried < 300:
        rows, cols, batch = (draw.randint(1, 4) for _ in range(3))
        layout = Layout(rows, cols, rows + draw.randint(0, 14), draw.randint(0, 60), batch)
        if layout.overlaps:
            continue
        tried += 1
        places = {
            member * layout.stride + col * layout.ld + row: (member, row, col)
            for member, row, col in itertools.product(range(batch), range(rows), range(cols))
        }
        for index in range(layout.span):
            assert layout.place_of(index) == places.get(index), layout


def differences(outputs, expected, slack):
    """Each row has 8 fp32 entries, of which the first 7 are compared."""
    device = Cpu()
    address = device.allocate(outputs.nbytes + expected.nbytes)
    device.write(address, np.concatenate([outputs, expected]))
    places = address, len(outputs), address + outputs.nbytes, len(expected), 32
    return HostInspector(device).compare(Comparison(*places, "fp32", 7, slack))


@pytest.mark.parametrize("slack", [NO_SLACK, Slack(0.25, 0.125)])
def test_a_comparison_finds_what_a_plain_loop_finds(slack):
    draw = np.random.default_rng(0)
    expected = draw.integers(1, 9, (3, 8)).astype(np.float32)
    outputs = np.tile(expected, (40, 1))
    outputs += draw.choice([0, 0.25, -0.5, 1, np.nan], outputs.shape, p=[0.88, *[0.03] * 4])
    wanted = []
    for index, output in enumerate(outputs):
        pairs = list(enumerate(zip(output, expected[index % 3], strict=True)))[:7]
        changed = [(at, got, right) for at, (got, right) in pairs if got != right]
        wrong = [
            at
            for at, got, right in changed
            if slack == NO_SLACK or not abs(got - right) <= 0.25 + right / 8
        ]
        if changed:
            wanted.append((index, len(wrong), wrong[0] if wrong else None))
    assert differences(outputs, expected, slack) == wanted != []


def test_the_sign_of_a_zero_is_a_changed_bit():
    zeros = np.zeros((1, 8), np.float32)
    assert differences(-zeros, zeros, NO_SLACK) == [(0, 7, 0)]
    assert differences(-zeros, zeros, Slack(0, 0)) == [(0, 0, None)]


@pytest.mark.parametrize("fill", ["normal", "uniform", "wide", "small", "large", "rvs_rand"])
@pytest.mark.parametrize("k", [2, 64, 8192])
@pytest.mark.parametrize(("name", "dtype"), [("fp32", np.float32), ("bf16", ml_dtypes.bfloat16)])
def test_slack_allows_any_order_of_summation_and_not_a_flipped_exponent(name, dtype, k, fill):
    case = Case(make_problem(precision=Precision.of(name), m=12, n=12, k=k), fill=fill)
    a, b = (period(role, fill, name, 0)[: 12 * k].reshape(12, k) for role in "ab")
    products = a.astype(np.float32)[:, None] * b.astype(np.float32)
    forward, backward = (
        np.cumsum(each, axis=2, dtype=np.float32)[..., -1].astype(dtype).astype(np.float64)
        for each in (products, products[..., ::-1])
    )
    absolute, relative = slack_between_calls(case, must_repeat=False, d_scale=1)
    allowed = absolute + relative * np.abs(forward)
    assert np.all(np.abs(forward - backward) <= allowed)
    if (fill, k) != ("wide", 2):  # Nearly all of those results are tiny beside the largest likely.
        assert np.any(np.abs(forward) / 2 > allowed)
