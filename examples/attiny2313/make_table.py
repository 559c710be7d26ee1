"""Prints a table of two 10-bit readings, labelled by whether they lie on a ring."""

import numpy as np

readings = np.random.default_rng(0).integers(0, 1024, (3000, 2))
radii = np.hypot(*(readings - 512).T)
print("x,y,label")
for (x, y), radius in zip(readings, radii, strict=True):
    print(f"{x},{y},{'ring' if 200 < radius < 450 else 'other'}")
