"""AnnData, known by its attributes alone: a matrix `X`, its rows' `obs`, and its columns' `var_names`."""

from typing import Any

import numpy as np
from scipy import sparse

from ..errors import InputError


def is_annotated(value: Any) -> bool:
    """It asks the type, as reading a backed object's attributes may read its file."""
    own = getattr(value, "__dict__", {})
    return all(hasattr(type(value), name) or name in own for name in ("X", "obs", "var_names"))


class Backed:
    """A dense matrix in a file, read a block of columns at a time."""

    def __init__(self, stored: Any) -> None:
        self.stored, self.shape = stored, stored.shape

    def __getitem__(self, key: tuple[slice, Any]) -> Any:
        rows, columns = key
        if np.ndim(columns) == 0:
            return np.asarray(self.stored[rows, columns])
        rising, back = np.unique(columns, return_inverse=True)  # HDF5 takes no other order
        return np.asarray(self.stored[rows, rising])[:, back]

    def __reduce__(self) -> Any:
        """An open file cannot be sent to another process."""
        return np.asarray, (np.asarray(self.stored[:, :]),)


def matrix_of(annotated: Any, label: str) -> Any:
    """Its `X` as an array, a sparse matrix, or a `Backed` one."""
    matrix = annotated.X
    if matrix is None:
        raise InputError(f"{label} has no X. Pass one of its layers instead, with feature_names= and data=.")
    if hasattr(matrix, "to_memory"):  # it stays sparse; each block of a stored CSR matrix would read it all
        matrix = matrix.to_memory()
    if isinstance(matrix, np.ndarray):
        return matrix if isinstance(matrix, np.ma.MaskedArray) else np.asarray(matrix)
    return matrix if sparse.issparse(matrix) else Backed(matrix)
