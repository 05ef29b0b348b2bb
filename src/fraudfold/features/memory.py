"""The recent payments, by id and by each key, and the history features of one more."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fraudfold.durations import ticks
from fraudfold.features.history import KeyHistory
from fraudfold.features.spec import Feature, FeatureSpec
from fraudfold.features.timeline import Layout, Past, Payment, Timeline

_FEW = 16  # a value with no more payments gets its timeline only when it pays again
_FORGOTTEN_AT_ONCE = 8  # so that no payment waits for a whole night's to go


class _Key:
    """One key's timelines by value, and how its features are asked for."""

    def __init__(self, spec: FeatureSpec, passes: list[list[Feature]], columns: Sequence[str]) -> None:
        self.layout = Layout([f for alike in passes for f in alike], columns, ties_by_id=spec.ties_by_id)
        self.values: dict[tuple[object, ...], Timeline | list[Payment]] = {}
        self._nobody, self._lengths = (
            Timeline(self.layout),
            (ticks(spec.label_delay), ticks(spec.baseline_window)),
        )
        self._calls = [
            (
                getattr(KeyHistory, alike[0].function),
                (tuple(ticks(each.window) for each in alike), *filter(None, [alike[0].column])),
                [(each.signature, each.float_type) for each in alike],
            )
            for alike in passes
        ]

    def timeline(self, value: tuple[object, ...] | None) -> Timeline:
        found = self._nobody if value is None else self.values.get(value, self._nobody)
        if isinstance(found, list) and value is not None:
            found = self.values[value] = Timeline(self.layout, found)
        assert isinstance(found, Timeline)
        return found

    def features(self, payment: Payment) -> Iterator[tuple[str, Any]]:
        past = Past(self.layout, self.timeline(self.layout.value(payment)), payment)
        history = KeyHistory(past, *self._lengths)
        for method, arguments, outputs in self._calls:
            for (signature, float_type), found in zip(outputs, method(history, *arguments), strict=True):
                yield signature, value if math.isfinite(value := float_type(found)) else None


class Memory:
    """Payments whose `values` are those of the `columns`, for as long as the `span`."""

    def __init__(
        self, spec: FeatureSpec, columns: Sequence[str], span: int, payments: Iterable[Payment]
    ) -> None:
        self.payments, self._span = deque(payments), span
        self.newest = max((each.time for each in self.payments), default=None)
        self._keys = [_Key(spec, passes, columns) for passes in spec.passes.values()]
        self._by_id: dict[str, Payment] = {}
        for payment in self.payments:
            self._index(payment)
        for key in self._keys:
            groups: dict[tuple[object, ...], list[Payment]] = {}
            for payment in self.payments:
                if value := key.layout.value(payment):
                    groups.setdefault(value, []).append(payment)
            key.values = {
                v: Timeline(key.layout, its) if len(its) > _FEW else its for v, its in groups.items()
            }

    def features(self, payment: Payment) -> dict[str, Any]:
        """By signature."""
        return {signature: value for key in self._keys for signature, value in key.features(payment)}

    def with_id(self, id: str | None) -> Iterator[Payment]:
        payment = None if id is None else self._by_id.get(id)
        while payment:
            yield payment
            payment = payment.same_id

    def add(self, payment: Payment) -> None:
        self.newest = payment.time if self.newest is None else max(self.newest, payment.time)
        horizon = self.newest - self._span
        self.payments.append(payment)
        self._index(payment)
        for key in self._keys:
            if (value := key.layout.value(payment)) in key.values:
                key.timeline(value).add(payment, horizon)
            elif value:
                key.values[value] = [payment]
        for _ in range(_FORGOTTEN_AT_ONCE):
            if not self.payments or self.payments[0].time > horizon:
                break
            self._forget(self.payments.popleft(), horizon)

    def report(self, payment: Payment, time: int) -> None:
        """The earliest report counts, and none from before the payment."""
        payment.labelled, payment.reported = True, min(payment.reported, max(time, payment.time))
        for key in self._keys:
            key.timeline(key.layout.value(payment)).report(payment)

    def _index(self, payment: Payment) -> None:
        if payment.id is not None:
            payment.same_id, self._by_id[payment.id] = self._by_id.get(payment.id), payment

    def _forget(self, payment: Payment, horizon: int) -> None:
        for newer in self.with_id(payment.id):
            if newer is payment:
                del self._by_id[str(payment.id)]
            elif newer.same_id is payment:
                newer.same_id = None
        for key in self._keys:
            if (value := key.layout.value(payment)) and (found := key.values.get(value)):
                newest = max(each.time for each in found) if isinstance(found, list) else found.time[-1]
                if newest <= horizon:
                    del key.values[value]
