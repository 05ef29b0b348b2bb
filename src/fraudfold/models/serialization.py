"""A fitted model as files, none of them a pickle."""

import json
from dataclasses import asdict
from functools import cached_property

from fraudfold.models.catalogue import BACKENDS
from fraudfold.models.encoding import Encoding
from fraudfold.models.training import Model, Preprocessor

PREPROCESSOR = "encoding.json"
FILES = (PREPROCESSOR, *BACKENDS)


class SerializedModel:
    """A model or its files, whichever is at hand; the other is made when it is first needed.

    Passing a cached model on to a run's folder therefore loads no library at all.
    """

    def __init__(self, source: Model | dict[str, bytes]) -> None:
        self._source = source

    @cached_property
    def model(self) -> Model:
        if isinstance(self._source, Model):
            return self._source
        stored = json.loads(self._source[PREPROCESSOR])
        (file,) = self._source.keys() - {PREPROCESSOR}
        encoding = stored["encoding"] and Encoding(**stored["encoding"])
        fitted = BACKENDS[file].restore(self._source[file])
        return Model(Preprocessor(encoding, stored["form"], stored.get("shared", {})), fitted, stored["kept"])

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Raises ValueError for an estimator that holds training rows, or could not be loaded safely."""
        if not isinstance(self._source, Model):
            return self._source
        model = self._source
        try:
            content = model.fitted.dump()
        except Exception as error:  # the user's own classes can fail to serialise in any way
            raise ValueError(str(error)) from error
        settings = asdict(model.preprocessor) | {"kept": model.negative_sample_rate}
        return {PREPROCESSOR: json.dumps(settings).encode(), model.fitted.file: content}
