"""The classes' probabilities before a row is seen, from the ``priors`` argument."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayescov.numerics import Array, ArrayLike
from bayescov.tables.input_warnings import warn
from bayescov.tables.labels import Labels, listing


def read_class_priors(priors: ArrayLike, classes: Labels, y: ArrayLike) -> Array:
    """A probability for each class, from an array in their order or a dict or Series by name."""
    if isinstance(priors, Mapping | pd.Series) and _may_be_encoded(y, classes, len(priors)):
        priors = _by_code(priors, classes)
    priors = classes.vector(priors, "priors")
    if (priors < 0).any() or not np.isclose(priors.sum(), 1, atol=0.011):
        raise ValueError(f"priors must be probabilities that sum to 1, not {priors.tolist()}.")
    return priors / priors.sum()


def _may_be_encoded(y: ArrayLike, classes: Labels, count: int) -> bool:
    """Whether ``y`` is what `LabelEncoder` makes of ``count`` classes."""
    return isinstance(y, np.ndarray) and y.dtype.kind == "i" and classes.names == (*range(count),)


def _by_code(priors: ArrayLike, codes: Labels) -> ArrayLike:
    """Give code k the prior of the k-th name in sorted order.

    `cross_val_predict` and several meta-estimators encode the labels so, and do not pass them on.
    A user's own codes look the same but may be in another order, hence the warning.
    """
    try:
        pairs = sorted(priors.items())
    except TypeError:  # names of mixed types, which scikit-learn does not encode
        return priors
    names = [name for name, _ in pairs]
    texts, digits = [*map(str, names)], [*map(str, codes)]
    if names == [*codes] or texts == digits:
        return priors
    if set(texts) == set(digits):  # "10" may be class 10, or the third class in sorted order
        raise ValueError("priors has numbers as strings, but y has integers. Pass an array.")
    pairing = ", ".join(f"{code} is {name!r}" for code, name in enumerate(names))
    warn(
        f"priors names the classes, but y holds the codes {listing(codes)}. They are taken to "
        f"follow the sorted names, as when scikit-learn encodes labels: {pairing}. "
        "To say so yourself, pass priors as an array in the order of the codes."
    )
    return [value for _, value in pairs]
