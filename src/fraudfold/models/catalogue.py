"""The models that can be asked for by name: all that the modules in ``backends`` list."""

from importlib import import_module
from pkgutil import iter_modules

from fraudfold.models import backends
from fraudfold.models.base import ModelSpec

_MODULES = [import_module(each.name) for each in iter_modules(backends.__path__, f"{backends.__name__}.")]
CATALOGUE: dict[str, ModelSpec] = {spec.name: spec for module in _MODULES for spec in module.MODELS}
BACKENDS = {spec.backend.file: spec.backend for spec in CATALOGUE.values()}
