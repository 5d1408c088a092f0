"""How far two right calls on the same data may be apart."""

import math

import numpy as np

from runner.measure.fills import typical_peak
from runner.measure.matrix import NO_SLACK, Slack
from runner.measure.reference import ACTIVATIONS, Terms
from runner.measure.tolerance import accumulation_error
from runner.model.case import Case
from runner.model.fills import mean_product

# A sum of products with random signs has a typical peak of at least this many standard deviations.
_PEAK_DEVIATIONS = 8


def slack_between_calls(case: Case, must_repeat: bool, d_scale: float) -> Slack:
    """Return the slack that a kernel's calls get when they are compared with each other.

    A kernel that need not repeat its bits gets twice the tolerance of the largest likely result,
    since the two calls may err in opposite directions. Integers are the same in any order.
    """
    problem = case.problem
    out = problem.precision.out
    if must_repeat or not out.digits:
        return NO_SLACK
    peak = np.full(1, typical_peak(case))
    if mean_product(case.fill, problem.precision) and problem.operation.is_product:
        noise = peak / math.sqrt(max(problem.k, 1))
    else:
        noise = peak / _PEAK_DEVIATIONS
    # The peak already includes C and the bias.
    allowed = float(accumulation_error(case, Terms(peak, noise, (np.zeros(1), np.zeros(1))))[0])
    if problem.activation:
        allowed *= ACTIVATIONS[problem.activation].slope
    rounding = 2.0**-out.digits
    return Slack(2 * (allowed * d_scale + out.smallest_normal), 2 * rounding / (1 - rounding))
