"""The thin-plate spline (Bookstein 1989), which bends one set of landmarks onto another."""

import numpy as np

from edge_app.arrays import Array, Points


def thin_plate_weights(anchors: Points, positions: Points, stiffness: float) -> Array:
    """(positions, anchors): times another shape, it gives where each position lies on that."""

    def basis(points: Points) -> Array:
        squared = ((points[:, None] - anchors) ** 2).sum(axis=2)
        return np.column_stack([squared * np.log(squared + 1e-9), np.ones(len(points)), points])

    count = len(anchors)
    system = np.zeros((count + 3, count + 3))
    system[:count] = basis(anchors)
    system[count:, :count] = system[:count, count:].T
    system[:count, :count] += stiffness * np.eye(count)
    weights: Array = basis(positions) @ np.linalg.pinv(system)[:, :count]
    return weights
