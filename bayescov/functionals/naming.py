"""The names of the functionals that a user asks for."""

from collections.abc import Container, Iterable, Mapping
from itertools import count, product
from typing import Any

from bayescov.data.layout import Layout
from bayescov.functionals.base import Functional

type Wanted = Functional | Iterable[Functional] | Mapping[str, Functional]


def name_all(functionals: Wanted, layout: Layout) -> dict[str, Functional]:
    """Give each functional a distinct name, checking its arguments against the model."""
    if isinstance(functionals, Mapping):
        given: list[tuple[Any, Any]] = list(functionals.items())
    else:
        many = isinstance(functionals, Iterable) and not isinstance(functionals, str)
        given = [(None, one) for one in (functionals if many else [functionals])]  # type: ignore[union-attr]
    if not given:
        raise ValueError("Ask for at least one functional.")
    named: dict[str, Functional] = {}
    for name, functional in given:
        if not isinstance(functional, Functional):
            raise TypeError(f"Expected a functional such as F.log_det(), not {functional!r}.")
        own = functional.name(layout)
        if layout.is_latent and functional.needs_units(layout):
            raise ValueError(
                f"{own} depends on the columns' scales, and under Copula() the latent columns have "
                "none. Use F.correlation, F.partial_correlation or another that is free of them."
            )
        named[unused(own if name is None else str(name), named)] = functional
    return named


def variable_name(name: str) -> str:
    return name.replace("/", "∕")


def scalar_names(wanted: dict[str, Functional], layout: Layout) -> list[str]:
    return [
        f"{name}[{', '.join(map(str, labels))}]" if labels else name
        for name, functional in wanted.items()
        for labels in product(*functional.coords(layout).values())
    ]


def unused(name: str, taken: Container[str]) -> str:
    candidates = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
