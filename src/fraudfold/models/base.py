"""What a model library has to provide. Each has one module in ``backends``, which lists its `MODELS`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

from fraudfold.columns import Array

N_ESTIMATORS, CATEGORIES = "n_estimators", "categories"
Params = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TrainingData:
    """What a library fits on. `shared` lets candidates on the same data reuse what was prepared from it.

    The columns of `X` have these `names`, and those at the `categorical` places hold codes of levels.
    """

    X: Any
    y: Array
    weight: Array | None
    seed: int
    names: Sequence[str] = ()
    categorical: Sequence[int] = ()
    shared: dict[Any, Any] = field(default_factory=dict)


class Categories(NamedTuple):
    """Whether a model that can split on categories `asked` to, the columns it `listed`, and its limit."""

    asked: bool
    listed: tuple[Any, ...] = ()
    most_levels: int | None = None

    @classmethod
    def of(cls, asked: bool, listed: Any, most_levels: int | None = None) -> "Categories":
        """`listed` is None, one column or several."""
        one = isinstance(listed, str | int)
        return cls(asked, () if listed is None else (listed,) if one else tuple(listed), most_levels)


class InputNeeds(NamedTuple):
    """Named columns instead of a matrix; categories left as text; blanks filled in; rare levels pooled.

    `listed` has the levels that the estimator was given, one tuple for each column. They are never pooled.
    """

    frame: bool = False
    raw: bool = False
    filled: bool = False
    pooled: bool = False
    listed: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True, eq=False)
class ModelSpec:
    """A model that can be asked for by name, or a user's own `estimator`.

    Attributes:
        cost: A rough time per tree or fit, relative to the others, so that long fits can go first.
        defaults: Settings that differ from the library's own.
    """

    name: str
    backend: "type[Backend]"
    cost: float
    defaults: Params = field(default_factory=dict)
    estimator: Any = None


class Backend(ABC):
    """A library's fitted model. A size is a number of leading trees to use; None is the whole model.

    Libraries take a second or more to import, and a cached run needs none, so only methods import them.

    Attributes:
        file: The name of a saved model's file.
        modules: What to import before threads start.
        distributions: The packages whose versions decide a fit.
        classifier: The package and name of the estimator that it fits in a user's place.
        optional: It comes with an extra, so that `parameters` may say how to install it.
        probabilities: Whether the scores are probabilities.
    """

    file: ClassVar[str]
    modules: ClassVar[tuple[str, ...]]
    distributions: ClassVar[tuple[str, ...]]
    classifier: ClassVar[tuple[str, str]]
    optional = False
    probabilities = True

    @classmethod
    def load(cls) -> None:
        for module in cls.modules:
            import_module(module)

    @classmethod
    def needs(cls, spec: ModelSpec, params: Params, seed: int) -> InputNeeds:
        return InputNeeds()

    @classmethod
    def staged(cls, spec: ModelSpec, params: Params) -> bool:
        """Whether its first trees are exactly a fit with a smaller ``n_estimators``."""
        return False

    @classmethod
    def settings(cls, estimator: Any) -> Params:
        """The parameters with which `fit` does what this instance of its `classifier` would."""
        return estimator.get_params()

    @classmethod
    def categories(cls, spec: ModelSpec, params: Params) -> Categories | None:
        """None if it takes only numbers. `fit` goes by the data's categories, whatever `params` list."""
        return None

    @classmethod
    def stops_early(cls, params: Params) -> bool:
        """Whether `params` ask for `stopped`. `fit` itself never stops early."""
        return False

    @classmethod
    def stopped(
        cls, spec: ModelSpec, params: Params, data: TrainingData, held_out: TrainingData
    ) -> Params | None:
        """`params` with the number of rounds that did best on `held_out`; None if the library chose none."""
        return None

    @classmethod
    @abstractmethod
    def parameters(cls, spec: ModelSpec) -> list[str]: ...

    @classmethod
    @abstractmethod
    def fit(cls, spec: ModelSpec, params: Params, data: TrainingData) -> Self: ...

    @classmethod
    @abstractmethod
    def restore(cls, content: bytes) -> Self: ...

    @abstractmethod
    def dump(self) -> bytes: ...

    @abstractmethod
    def scores(self, X: Any, sizes: Sequence[int | None]) -> list[Array]: ...

    def full_params(self, size: int | None) -> Params:
        """The parameters that the library says it used, where that is more than it was given."""
        return {}

    def importance(self, size: int | None) -> Array | None:
        """The model's own measure of each input column, if it has one."""
        return None

    def contributions(self, X: Any) -> Array | None:
        """For each row, each feature's SHAP value and then the base value, if the library has them."""
        return None
