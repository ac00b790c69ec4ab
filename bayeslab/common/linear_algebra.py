"""Factorisations and least squares on batches of matrices."""

import numpy as np

from bayeslab.common.arrays import Bools, Floats

_RANK_TOLERANCE = 1e-12


def triangular_root(rows: Floats) -> Floats:
    """A square upper triangular R with R'R = rows'rows."""
    lacking = max(0, rows.shape[-1] - rows.shape[-2])
    return np.linalg.qr(np.pad(rows, [*[(0, 0)] * (rows.ndim - 2), (0, lacking), (0, 0)]), mode="r")


def inverse(triangular: Floats) -> Floats:
    """The inverse of upper triangular matrices; NaN for one that is singular."""
    if triangular.shape[-1] == 1:
        return 1 / triangular
    sound = np.isfinite(log_determinant(triangular)) & np.isfinite(triangular).all((-1, -2))
    safe = np.where(sound[..., None, None], triangular, np.eye(triangular.shape[-1]))
    return np.where(sound[..., None, None], np.linalg.inv(safe), np.nan)


def log_determinant(triangular: Floats) -> Floats:
    """Return the log of the absolute determinant of each triangular matrix."""
    return np.asarray(np.log(np.abs(np.diagonal(triangular, axis1=-2, axis2=-1))).sum(-1))


def times(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray((matrix @ vector[..., None])[..., 0])


def gram(rows: Floats) -> Floats:
    return np.asarray(rows.mT @ rows)


def least_squares(root: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a solution, the residual sum of squares and X's null directions, by the SVD.

    `root` is the triangular root of (X, y), and the shapes are (..., k), (...) and (..., k, k).
    The directions are columns, zero where X has none. An unknown is determined if its row is zero.
    """
    design, target = np.nan_to_num(root[..., :-1, :-1]), root[..., :-1, -1]
    norms = np.linalg.norm(design, axis=-2, keepdims=True)
    norms = np.where(norms > 0, norms, 1)
    left, singular, right = np.linalg.svd(design / norms)
    held = singular > _RANK_TOLERANCE
    rotated = times(left.mT, target)
    solution = times(right.mT, np.where(held, rotated / np.where(held, singular, 1), 0))
    squares = root[..., -1, -1] ** 2 + np.where(held, 0, rotated**2).sum(-1)
    null = np.where(held[..., None, :] | (np.abs(right.mT) < 1e-7), 0, right.mT) / norms.mT
    return solution / norms[..., 0, :], squares, null


def is_covariance(matrix: Floats) -> Bools:
    """Return whether each matrix is symmetric and positive definite."""
    matrix = np.nan_to_num(matrix, nan=-1.0, posinf=-1.0)
    symmetric = np.isclose(matrix, np.swapaxes(matrix, -1, -2), rtol=1e-9, atol=0).all((-1, -2))
    # On the scale of correlations, so that columns in very different units do not look singular.
    diagonal = np.diagonal(matrix, axis1=-2, axis2=-1)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    least = np.linalg.eigvalsh(matrix / scale[..., None] / scale[..., None, :])[..., 0]
    return np.asarray(symmetric & (least > 1e-14))


def cholesky(matrix: Floats) -> Floats:
    """Return lower triangular roots; NaN for a matrix that is no covariance."""
    sound = is_covariance(matrix)[..., None, None]
    root = np.linalg.cholesky(np.where(sound, matrix, np.eye(matrix.shape[-1])))
    return np.where(sound, root, np.nan)


def covariance_inverse(matrix: Floats) -> Floats:
    """Return the inverses; NaN for a matrix that is no covariance."""
    return gram(inverse(cholesky(matrix).mT).mT)
