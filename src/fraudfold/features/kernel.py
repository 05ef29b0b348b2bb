"""The history kernel: replay events in time order, with a running state for each key.

Rows are grouped once, into integer keys; key 0 is nobody and has no history. Events and queries are both
sorted by time, so every window slides forward in a single pass and nothing is sorted by key.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

Array = NDArray[Any]
compiled = njit(cache=True, nogil=True)


@compiled
def slide(
    time: Array, key: Array, value: Array, at: Array, asked: Array, keys: int, edges: Array
) -> tuple[Array, Array]:
    """Count and add up the asked key's events in (at − edges[w + 1], at − edges[0]] for each window w.

    NaN values are skipped. With no values there are only counts.
    """
    windows, adding = len(edges) - 1, len(value) > 0
    counts = np.empty((windows, len(at)), np.float32)
    sums = np.empty((windows, len(at) if adding else 0), np.float64)
    # A running total per edge, rather than one that is added to and taken from, makes each key's sums
    # independent of the other keys' rows, so that partitions give the same bits as the whole.
    passed = np.zeros((keys, len(edges), 2), np.float64)
    cursor = np.zeros(len(edges), np.int64)
    for query in range(len(at)):
        for edge in range(len(edges)):
            event, limit = cursor[edge], at[query] - edges[edge]
            while event < len(time) and time[event] <= limit:
                amount = value[event] if adding else 0.0
                if key[event] and not np.isnan(amount):
                    passed[key[event], edge, 0] += 1
                    passed[key[event], edge, 1] += amount
                event += 1
            cursor[edge] = event
        own = asked[query]
        for window in range(windows):
            counts[window, query] = passed[own, 0, 0] - passed[own, window + 1, 0]
            if adding:
                sums[window, query] = passed[own, 0, 1] - passed[own, window + 1, 1]
    return counts, sums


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


def warm_up() -> None:
    """Load or compile the kernels now, so that the first rows to score do not wait for it."""
    time, key, value = np.zeros(1, np.int64), np.zeros(1, np.int32), np.zeros(1)
    slide(time, key, value, time, key, 1, time)
    distinct(time, key, key, time, key, 1, 1)
    peak(time, key, value, time, latest(time, key, time, key, 1), 1, 1)
    fraud_run(time, key, time, time, key, 1, 1, 1)
