"""The fills that a job can name, and what each does to a case's sums.

``measure/fills.py`` draws their values.
"""

from runner.model.precision import Precision

FILLS = (
    *("normal", "uniform", "integers", "zeros"),
    # Ranges of magnitude.
    *("small", "large", "wide"),
    # The data of AMD's own tests.
    *("hpl", "trig", "rvs_rand"),
)


def rvs_integers(type_name: str) -> range:
    """Return the whole numbers that ``rvs_rand`` draws for a type.

    They are those of ``matrix_init: rand``, in ROCmValidationSuite's ``src/rvs_blas.cpp``.
    """
    if type_name in ("fp16", "bf16"):
        return range(-2, 3)
    if type_name == "int8":
        return range(1, 4)
    return range(1, 11)


def mean_product(fill: str, types: Precision) -> float:
    """Return how much a sum may grow with each product, for inputs of floating-point types.

    It is 0 where the products' signs are random, so that sums grow only as the root of k.
    """
    if fill == "trig":  # A row and a column that are in phase add up sin(i)^2.
        return 0.5
    if fill == "rvs_rand":
        values = rvs_integers(types.a_type)
        return (sum(values) / len(values)) ** 2
    return 0.0
