"""A fitted model as files, none of them a pickle."""

import json
from dataclasses import asdict
from functools import cached_property
from typing import Any

from fraudfold.models.catalogue import BACKENDS
from fraudfold.models.encoding import Encoding
from fraudfold.models.preprocessing import LeadingSteps, Preprocessor
from fraudfold.models.training import Model

PREPROCESSOR, STEPS = "encoding.json", "steps.skops"
FILES = (PREPROCESSOR, STEPS, *BACKENDS)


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
        (file,) = self._source.keys() - {PREPROCESSOR, STEPS}
        preprocessor = _restored(stored, self._source.get(STEPS, b""))
        return Model(preprocessor, BACKENDS[file].restore(self._source[file]), stored["kept"])

    @cached_property
    def files(self) -> dict[str, bytes]:
        """Raises ValueError for an estimator that holds training rows, or could not be loaded safely."""
        if not isinstance(self._source, Model):
            return self._source
        model = self._source
        try:
            files = {model.fitted.file: model.fitted.dump()}
            if before := model.preprocessor.before:
                from fraudfold.models.trusted_types import dump_trusted

                files[STEPS] = dump_trusted(before.transformers)
        except Exception as error:  # the user's own classes can fail to serialise in any way
            raise ValueError(str(error)) from error
        settings = _stored(model.preprocessor) | {"kept": model.negative_sample_rate}
        return {PREPROCESSOR: json.dumps(settings).encode(), **files}


def _stored(preprocessor: Preprocessor) -> dict[str, Any]:
    """All of it but a pipeline's transformers."""
    encoding, before = preprocessor.encoding, preprocessor.before
    stored = {
        "encoding": encoding and asdict(encoding),
        "form": preprocessor.form,
        "shared": preprocessor.shared,
    }
    if before is None:
        return stored
    columns = {"around": before.around, "outputs": before.outputs, "names": before.names}
    return stored | {"before": {"first": _stored(before.first), "columns": columns}}


def _restored(stored: dict[str, Any], transformers: bytes = b"") -> Preprocessor:
    if before := stored.get("before"):
        from fraudfold.models.trusted_types import load_trusted

        before = LeadingSteps(_restored(before["first"]), load_trusted(transformers), **before["columns"])
    encoding = stored["encoding"] and Encoding(**stored["encoding"])
    return Preprocessor(encoding, stored["form"], stored.get("shared", {}), before)
