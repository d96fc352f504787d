"""Names of columns or classes, and the alignment of users' vectors and matrices with them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr

from bayescov.numerics import Array, ArrayLike, Indices


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote some names for a message."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def _is_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _text(name: object) -> str:
    if isinstance(name, tuple):
        return str(tuple(part.item() if isinstance(part, np.generic) else part for part in name))
    return str(name)


@dataclass(frozen=True)
class Labels:
    """Distinct names, held as all integers or all text so that any file format can store them."""

    names: tuple[int, ...] | tuple[str, ...]
    kind: str = "column"
    are_positions: bool = field(default=False, compare=False)  # as an array's are

    @classmethod
    def of(cls, names: Iterable[Any], kind: str = "column") -> Self:
        if isinstance(names, range):
            return cls(tuple(names), kind, are_positions=True)
        stored = tuple(names)
        if set(map(type, stored)) not in ({int}, {str}):
            stored = tuple(map(int if all(map(_is_integer, stored)) else _text, stored))
        if len(set(stored)) < len(stored):
            repeats = [name for name, count in Counter(stored).items() if count > 1]
            raise ValueError(f"The {kind} name {listing(repeats)} repeats. Give each its own name.")
        return cls(stored, kind)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[int | str]:
        return iter(self.names)

    def where(self, mask: ArrayLike) -> list[int | str]:
        return [self.names[position] for position in np.flatnonzero(mask)]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {str(name): position for position, name in enumerate(self.names)}

    @cached_property
    def _numbered(self) -> dict[float, int]:
        """Names that are whole numbers. One empty cell makes pandas read 1 as 1.0."""
        if self._positions.keys() == {"False", "True"}:
            return {0: self._positions["False"], 1: self._positions["True"]}
        return {
            int(name.removesuffix(".0")): position
            for name, position in self._positions.items()
            if name.removeprefix("-").removesuffix(".0").isdecimal()
        }

    @cached_property
    def _has_numbered_names(self) -> bool:
        counts_up = self.kind != "class" and self.names == tuple(range(len(self)))
        return bool(self._numbered) and not counts_up

    def index(self, key: Any) -> int:
        """The position of a name. An integer is a position, unless integers are used as names."""
        if _text(key) in self._positions:
            return self._positions[_text(key)]
        if (_is_integer(key) or isinstance(key, float)) and key in self._numbered:
            return self._numbered[key]
        if _is_integer(key) and not self._has_numbered_names:
            if -len(self) <= key < len(self):
                return int(key) % len(self)
            raise ValueError(f"There is no {self.kind} at position {key}: there are {len(self)}.")
        if near := get_close_matches(_text(key), self._positions, cutoff=0.5):
            raise ValueError(f"There is no {self.kind} {key!r}. Did you mean {listing(near)}?")
        raise ValueError(f"There is no {self.kind} {key!r}. The names are {listing(self)}.")

    def are_numbered(self, numbers: Iterable[int]) -> bool:
        """Whether the names are just these numbers, in any order."""
        return len(self._numbered) == len(self) and self._numbered.keys() == set(numbers)

    def name(self, key: Hashable) -> int | str:
        return self.names[self.index(key)]

    def keys(self, given: Any) -> list[Hashable]:
        """One name or several, as a list. A tuple is one name only if it is a column's."""
        one = isinstance(given, str) or not isinstance(given, Iterable)
        return [given] if one or _text(given) in self._positions else list(given)

    def picks(self, keys: Iterable[Hashable]) -> Array:
        """The (k, p) rows of the identity for some names."""
        return np.equal.outer([*map(self.index, keys)], np.arange(len(self))).astype(np.float64)

    def positions(self, keys: Iterable[Hashable], what: str, complete: bool = True) -> Indices:
        """Where each of the names on a user's vector or matrix belongs."""
        try:
            found = [self.index(key) for key in keys]
        except ValueError as error:
            raise ValueError(f"In {what}: {error}") from None
        counts = np.bincount(np.array(found, dtype=np.intp), minlength=len(self))
        if (counts > 1).any():
            raise ValueError(f"{what} names {self.kind} {listing(self.where(counts > 1))} twice.")
        if complete and not counts.all():
            raise ValueError(f"{what} lacks the {self.kind} {listing(self.where(counts == 0))}.")
        return np.array(found, dtype=np.intp)

    def order(self, keys: Iterable[Hashable], what: str) -> Indices:
        """The indices that put a user's values, labelled by ``keys``, in the order of the names."""
        return np.argsort(self.positions(keys, what))

    def vector(self, values: ArrayLike, what: str, fill: float | None = None) -> Array:
        """A number for each name. ``fill`` stands in for names that a Series or dict leaves out."""
        if isinstance(values := in_memory(values), Mapping | pd.Series):
            vector = np.full(len(self), np.nan if fill is None else fill, dtype=np.float64)
            keys = self.positions(values.keys(), what, complete=fill is None)
            vector[keys] = finite([value for _, value in values.items()], what)
            return vector
        vector = finite(values, what)
        if vector.shape != (len(self),):
            raise ValueError(
                f"{what} needs one number for each {self.kind}, {len(self)} in all, "
                f"but has shape {vector.shape}."
            )
        return vector

    def matrix(self, values: ArrayLike, what: str) -> Array:
        """A symmetric matrix; a data frame is aligned by name."""
        matrix = finite(values := in_memory(values), what)
        if matrix.shape != (len(self), len(self)):
            raise ValueError(f"{what} must be {len(self)} × {len(self)}, not {matrix.shape}.")
        if (names := column_names(values)) is not None:
            across = self.positions(names, what)
            # Without row names of its own, a square table's rows follow its columns.
            index = getattr(values, "index", None)
            unnamed = index is None or isinstance(index, pd.RangeIndex)
            down = across if unnamed else self.positions(values.index, what)
            matrix = matrix[np.ix_(np.argsort(down), np.argsort(across))]
        size = np.sqrt(np.abs(np.diag(matrix)))
        if (np.abs(matrix - matrix.T) > 1e-6 * np.outer(size, size)).any():
            raise ValueError(f"{what} must be symmetric.")
        return (matrix + matrix.T) / 2


def in_memory(values: ArrayLike) -> ArrayLike:
    """Lazy frames and Arrow's batches as plain tables, and labelled DataArrays in pandas."""
    if isinstance(values, np.ndarray | pd.DataFrame) or nw.dependencies.is_pyarrow_table(values):
        return values
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(values, arrow.RecordBatch):
        return arrow.table(values)
    if hasattr(values, "to_delayed"):  # Dask, whose index narwhals would not keep
        return values.compute()
    if isinstance(frame := nw.from_native(values, pass_through=True), nw.LazyFrame):
        return frame.collect().to_native()
    if not isinstance(values, xr.DataArray):
        return values
    if not values.indexes:
        return values.values
    if values.ndim < 3:
        return values.to_pandas()
    parts = [*map(in_memory, values)]
    labels = values.indexes.get(values.dims[0])
    return parts if labels is None else dict(zip(labels, parts, strict=True))


def column_names(data: object) -> list[Hashable] | None:
    """A data frame's own column names, repeats included; None for anything else."""
    if isinstance(data, pd.DataFrame):
        return data.columns.tolist()
    if isinstance(data, np.ndarray) or not nw.dependencies.is_into_dataframe(data):
        return None
    return list(data.column_names if nw.dependencies.is_pyarrow_table(data) else data.columns)


def finite(values: ArrayLike, what: str) -> Array:
    """A float64 copy of an argument that must hold only finite numbers."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} must hold numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{what} has empty or infinite entries.")
    return array
