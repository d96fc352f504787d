"""The shape of a model, and the dimensions of its variables."""

from dataclasses import dataclass

from bayescov.data.labels import Labels
from bayescov.numerics import Array


@dataclass(frozen=True)
class Layout:
    """Which means and precision matrices a model has. A *group* is the classes of one matrix."""

    columns: Labels
    classes: Labels | None = None
    pooled: bool = True

    @property
    def n_classes(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def groups(self) -> list[list[int]]:
        members = range(self.n_classes)
        return [list(members)] if self.pooled else [[k] for k in members]

    def group_of(self, k: int) -> int:
        return 0 if self.pooled else k

    def class_pair(self, a: object, b: object) -> tuple[int, int]:
        assert self.classes is not None
        first, second = self.classes.index(a), self.classes.index(b)
        if first == second:
            raise ValueError(f"Name two different classes, not {a!r} twice.")
        return first, second

    @property
    def coords(self) -> dict[str, list[int | str]]:
        features = {"feature": list(self.columns), "feature_bis": list(self.columns)}
        return features | ({"group": list(self.classes)} if self.classes else {})

    @property
    def class_dims(self) -> tuple[str, ...]:
        return ("group",) if self.classes else ()

    @property
    def mean_dims(self) -> tuple[str, ...]:
        return (*self.class_dims, "feature")

    @property
    def group_dims(self) -> tuple[str, ...]:
        return () if self.pooled else self.class_dims

    @property
    def precision_dims(self) -> tuple[str, ...]:
        return (*self.group_dims, "feature", "feature_bis")

    def by_class(self, stack: Array) -> Array:
        """Drop the leading class axis where the model has none."""
        return stack if self.classes else stack[0]

    def by_group(self, stack: Array) -> Array:
        """Drop the leading group axis where the model has one matrix."""
        return stack[0] if self.pooled else stack

    def pool(self, stack: Array) -> Array:
        """Add up a quantity of each class within groups."""
        return stack.sum(axis=0, keepdims=True) if self.pooled and len(stack) > 1 else stack
