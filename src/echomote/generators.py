"""Two standard test series for reservoirs."""

from itertools import pairwise

import numpy as np

from echomote.errors import InputError

_NARMA_ORDER = 10
_SUBSTEPS = 10
_SETTLING = 500


def narma10(steps: int, *, random_state: int | None = 0) -> tuple[np.ndarray, np.ndarray]:
    """Inputs u, uniform in 0 to 0.5, and the output y that each one completes; both (steps,).

    y[t] = 0.3 y[t-1] + 0.05 y[t-1] (y[t-1] + ... + y[t-10]) + 1.5 u[t-9] u[t] + 0.1

    Rare runs of large inputs make the system diverge; the last 20 inputs are then drawn again.
    """
    _check_steps(steps)
    rng = np.random.default_rng(random_state)
    u, y = rng.uniform(0, 0.5, steps + _SETTLING).tolist(), [0.0] * _NARMA_ORDER
    while (t := len(y)) < len(u):
        y.append(
            0.3 * y[-1] + 0.05 * y[-1] * sum(y[-_NARMA_ORDER:]) + 1.5 * u[t - _NARMA_ORDER + 1] * u[t] + 0.1
        )
        if y[-1] > 1.2:
            back = max(t - 19, _NARMA_ORDER)
            u[back : t + 1] = rng.uniform(0, 0.5, t + 1 - back).tolist()
            del y[back:]
    return np.array(u[_SETTLING:]), np.array(y[_SETTLING:])


def mackey_glass(steps: int, *, delay: float = 17.0, random_state: int | None = 0) -> np.ndarray:
    """(steps,) of dx/dt = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x, one unit of time apart.

    It is chaotic from a delay of about 17. `random_state` picks the starting history.
    """
    _check_steps(steps)
    if not 1 <= delay <= 1000:
        raise InputError(f"delay must be from 1 to 1000, not {delay!r}.")
    lag, dt = round(delay * _SUBSTEPS), 1 / _SUBSTEPS
    x = (1.2 + np.random.default_rng(random_state).uniform(-0.1, 0.1, lag + 1)).tolist()
    series = np.empty(steps + _SETTLING)
    for step in range(len(series)):
        feed = [0.2 * past / (1 + past**10) for past in x[: _SUBSTEPS + 1]]
        for before, after in pairwise(feed):  # the trapezoidal rule
            x.append((x[-1] * (1 - 0.05 * dt) + dt * (before + after) / 2) / (1 + 0.05 * dt))
        del x[:_SUBSTEPS]
        series[step] = x[-1]
    return series[_SETTLING:]


def _check_steps(steps: int) -> None:
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise InputError(f"steps must be a whole number from 1 up, not {steps!r}.")
