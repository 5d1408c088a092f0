"""Refuses the cases whose fill makes sums that their types cannot hold."""

from runner.model.case import Case
from runner.model.fills import mean_product

#: An fp16 sum of more like terms than this loses so much that a check would pass almost anything.
_MOST_TERMS_IN_FP16 = 512


def why_sums_outgrow(case: Case) -> str | None:
    """Return why the case's results would be past checking, or None if they are not."""
    problem, types = case.problem, case.problem.precision
    mean = mean_product(case.fill, types)
    if not mean:
        return None
    grows = f"with fill {case.fill} the sums grow with k"
    if types.compute_type == "fp16" and problem.k > _MOST_TERMS_IN_FP16:
        return (
            f"{grows}, and fp16 cannot add up more than {_MOST_TERMS_IN_FP16} such terms; "
            "use compute_type fp32, or another fill"
        )
    if not types.out.saturates and abs(problem.scalars[0]) * mean * problem.k > types.out.largest:
        return f"{grows}, and would overflow {types.out_type}; use another out_type or fill"
    return None
