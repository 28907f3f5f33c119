"""What any chain of selectors comes to: some of the columns, or weighted sums of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Projection:
    columns: np.ndarray
    matrix: np.ndarray | None = None
    offset: np.ndarray | float = 0.0

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.columns] if self.matrix is None else x[:, self.columns] @ self.matrix + self.offset

    @property
    def width(self) -> int:
        return len(self.columns) if self.matrix is None else self.matrix.shape[1]

    def then(self, step: "Projection") -> "Projection":
        if self.matrix is None:
            return Projection(self.columns[step.columns], step.matrix, step.offset)
        matrix = self.matrix[:, step.columns]
        return Projection(
            self.columns, matrix if step.matrix is None else matrix @ step.matrix, step(np.atleast_2d(self.offset))[0]
        )

    def beside(self, columns: np.ndarray) -> "Projection":
        """This projection's results, and then these columns as they are."""
        if self.matrix is None:
            return Projection(np.r_[self.columns, columns])
        from scipy.linalg import block_diag

        offset = np.r_[np.broadcast_to(self.offset, self.width), np.zeros(len(columns))]
        return Projection(np.r_[self.columns, columns], block_diag(self.matrix, np.eye(len(columns))), offset)
