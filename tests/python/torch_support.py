"""PyTorch as a reference. Apart from `support`, so that tests that do without it need not import it."""

import numpy as np
import torch


def by_torch(function, *arguments, **keywords):
    """`function` on NumPy arrays, giving an array or a tuple of them."""

    def convert(x):
        return torch.from_numpy(np.array(x)) if isinstance(x, np.ndarray | np.generic) else x

    with torch.no_grad():
        result = function(*map(convert, arguments), **{name: convert(x) for name, x in keywords.items()})
    return tuple(x.numpy() for x in result) if isinstance(result, tuple) else result.numpy()
