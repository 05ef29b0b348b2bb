import runpy

import numpy as np

from fraudfold.features import kernels


def test_kernels_run_where_no_folder_can_hold_their_cache(monkeypatch):
    def locked(_):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", locked)
    latest = runpy.run_path(kernels.__file__)["latest"]
    time, key = np.arange(2), np.ones(2, np.int32)
    assert latest(time, key, time, key, 2).tolist() == [0, 1]
