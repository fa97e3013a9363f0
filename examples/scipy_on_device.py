"""Runs SciPy's and scikit-learn's own functions on the device. They use the array API standard."""

import os

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads this when it is imported.

import numpy as np
import sklearn  # type: ignore[import-untyped]
from scipy import special  # type: ignore[import-untyped]
from sklearn.preprocessing import MinMaxScaler  # type: ignore[import-untyped]

import clbind as cl
from clbind import xp

sklearn.set_config(array_api_dispatch=True)
samples = 3 + 2 * cl.default_rng(0).standard_normal((1000, 4), dtype=xp.float32)

for name, function in (
    ("logsumexp", lambda x: special.logsumexp(x, axis=1)),
    ("MinMaxScaler", MinMaxScaler().fit_transform),
):
    result = function(samples)
    agrees = np.allclose(result.get(), function(samples.get()), atol=1e-5)
    print(f"{name} stayed on the device: {isinstance(result, cl.Array)}, and agrees with NumPy: {agrees}")
