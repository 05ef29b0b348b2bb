"""The history kernel: replay events in time order, with a running state for each key.

Rows are grouped once, into integer keys; key 0 is nobody and has no history. Events and queries are both
sorted by time, so every window slides forward in a single pass and nothing is sorted by key.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fraudfold.columns import Array

_BLOCK = 4096


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the code for later runs where Numba finds a folder to write to.

    Numba loads slowly and a cached run never needs it, so even its import waits until then.
    """

    @cache
    def dispatcher() -> Any:
        from numba import njit

        try:
            return njit(function, cache=True, nogil=True)
        except RuntimeError:
            return njit(function, nogil=True)

    return lambda *arguments: dispatcher()(*arguments)


def slide(
    time: Array, key: Array, value: Array, at: Array, asked: Array, keys: int, edges: Array
) -> tuple[Array, Array]:
    """Count and add up the asked key's events in (at − edges[w + 1], at − edges[0]] for each window w.

    NaN values are skipped. With no values there are only counts.
    """
    # NumPy asks for huge pages and Numba does not, which here is a quarter of the time.
    counts = np.empty((len(edges) - 1, len(at)), np.float32)
    sums = np.empty((len(edges) - 1, len(at) if len(value) else 0), np.float64)
    _slide(time, key, value, at, asked, keys, edges, counts, sums)
    return counts, sums


@compiled
def _slide(
    time: Array,
    key: Array,
    value: Array,
    at: Array,
    asked: Array,
    keys: int,
    edges: Array,
    counts: Array,
    sums: Array,
) -> None:
    # A running total per edge, rather than one that is added to and taken from, makes each key's sums
    # independent of the other keys' rows, so that partitions give the same bits as the whole.
    passed = np.zeros((len(edges), keys, 2), np.float64)
    cursor = np.zeros(len(edges), np.uint64)
    near = np.empty((_BLOCK, 2), np.float64)
    adding, events, one = len(value) > 0, np.uint64(len(time)), np.uint64(1)
    for first in range(0, len(at), _BLOCK):
        for edge in range(len(edges)):
            state, event, back = passed[edge], cursor[edge], edges[edge]
            for place in range(np.uint64(min(_BLOCK, len(at) - first))):
                query = np.uint64(first) + place
                limit = at[query] - back
                while event < events and time[event] <= limit:
                    amount, owner = value[event] if adding else 0.0, np.uint32(key[event])
                    if owner and not np.isnan(amount):
                        state[owner, 0] += 1
                        state[owner, 1] += amount
                    event += one
                count, total = state[np.uint32(asked[query]), 0], state[np.uint32(asked[query]), 1]
                if edge == 0:
                    near[place, 0], near[place, 1] = count, total
                else:
                    counts[edge - 1, query] = near[place, 0] - count
                    if adding:
                        sums[edge - 1, query] = near[place, 1] - total
            cursor[edge] = event


@compiled
def latest(time: Array, key: Array, at: Array, asked: Array, keys: int) -> Array:
    """The asked key's last event at or before each time, or −1."""
    found = np.empty(len(at), np.int32)
    last = np.full(keys, -1, np.int32)
    event = 0
    for query in range(len(at)):
        while event < len(time) and time[event] <= at[query]:
            if key[event]:
                last[key[event]] = event
            event += 1
        found[query] = last[asked[query]]
    return found


@compiled
def distinct(time: Array, key: Array, pair: Array, at: Array, asked: Array, keys: int, window: int) -> Array:
    """How many different pairs the asked key has in (at − window, at)."""
    found = np.empty(len(at), np.float32)
    inside = np.zeros(len(pair) + 1, np.int32)
    pairs = np.zeros(keys, np.int32)
    head = tail = 0
    for query in range(len(at)):
        while head < len(time) and time[head] < at[query]:
            inside[pair[head]] += 1
            pairs[key[head]] += pair[head] > 0 and inside[pair[head]] == 1
            head += 1
        while tail < head and time[tail] <= at[query] - window:
            inside[pair[tail]] -= 1
            pairs[key[tail]] -= pair[tail] > 0 and inside[pair[tail]] == 0
            tail += 1
        found[query] = pairs[asked[query]]
    return found


@compiled
def peak(time: Array, key: Array, value: Array, at: Array, last: Array, keys: int, window: int) -> Array:
    """The highest value, or 0, from each query's `last` event back to at − window."""
    higher = np.empty(len(time), np.int32)
    newest = np.full(keys, -1, np.int32)
    for event in range(len(time)):
        earlier = newest[key[event]]
        while earlier >= 0 and value[earlier] <= value[event]:
            earlier = higher[earlier]
        higher[event], newest[key[event]] = earlier, event
    found = np.zeros(len(at), np.float32)
    for query in range(len(at)):
        event = last[query]
        while event >= 0 and time[event] > at[query] - window:
            found[query] = value[event]
            event = higher[event]
    return found


@compiled
def summary(time: Array, key: Array, value: Array, asked: Array, keys: int, window: int) -> Array:
    """The count, sum, squared deviations, least and greatest of some values, for each `asked` event.

    They are its own and its key's in (time − window, time), less NaN. Time is cut into blocks one window
    long, so that a window is the end of one block and the start of the next. Nothing is ever taken off a
    total, so no event outside the window can change a bit of it.
    """
    # Past the keys' states come the queries'. Each has its five figures and its block.
    states = np.zeros((keys + len(asked), 6), np.float64)

    def add(to: int, count: float, total: float, squares: float, least: float, greatest: float) -> None:
        state, had = states[to], states[to, 0]
        if had:
            state[2] += squares + (total / count - state[1] / had) ** 2 * had * count / (had + count)
            state[0], state[1] = had + count, state[1] + total
            state[3], state[4] = min(state[3], least), max(state[4], greatest)
        else:
            state[0], state[1], state[2], state[3], state[4] = count, total, squares, least, greatest

    for back in range(2):
        states[:keys] = 0
        step, event = (-1, len(time) - 1) if back else (1, 0)
        for place in range(len(asked)):
            query = len(asked) - 1 - place if back else place
            now, own = time[asked[query]], value[asked[query]]
            while 0 <= event < len(time) and (time[event] > now - window if back else time[event] < now):
                owner, each = key[event], value[event]
                if owner and not np.isnan(each):
                    if states[owner, 5] != time[event] // window:
                        states[owner, 0], states[owner, 5] = 0, time[event] // window
                    add(owner, 1.0, each, 0.0, each, each)
                event += step
            past = states[key[asked[query]]]
            if past[0] and past[5] == now // window - back:
                add(keys + query, past[0], past[1], past[2], past[3], past[4])
            if back and not np.isnan(own):
                add(keys + query, 1.0, own, 0.0, own, own)
    return states[keys:, :5]


@compiled
def fraud_run(
    time: Array, key: Array, reported: Array, at: Array, last: Array, keys: int, window: int, longest: int
) -> tuple[Array, Array, Array]:
    """Walk back from each query's `last` event through the frauds reported by then.

    Gives the number passed (at most `longest`), the oldest of them, and the event that ended the run by
    not being a known fraud; −1 where there is none after at − window.
    """
    previous = np.empty(len(time), np.int32)
    newest = np.full(keys, -1, np.int32)
    for event in range(len(time)):
        previous[event], newest[key[event]] = newest[key[event]], event
    length = np.zeros(len(at), np.float32)
    oldest = np.full(len(at), -1, np.int32)
    genuine = np.full(len(at), -1, np.int32)
    for query in range(len(at)):
        event = last[query]
        while event >= 0 and time[event] > at[query] - window and length[query] < longest:
            if reported[event] > at[query]:
                genuine[query] = event
                break
            length[query] += 1
            oldest[query] = event
            event = previous[event]
    return length, oldest, genuine


def warm_up(*, summaries: bool) -> None:
    """Load or compile the kernels now, so that the first rows to score do not wait for it."""
    time, key, value = np.zeros(1, np.int64), np.zeros(1, np.int32), np.zeros(1)
    slide(time, key, value, time, key, 1, time)
    distinct(time, key, key, time, key, 1, 1)
    peak(time, key, value, time, latest(time, key, time, key, 1), 1, 1)
    fraud_run(time, key, time, time, key, 1, 1, 1)
    if summaries:  # few models need it
        summary(time, key, value, time, 1, 1)
