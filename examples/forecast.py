"""Forecast the chaotic Mackey-Glass series: directly at a few horizons, and in a closed loop."""

import echomote as em

series = em.mackey_glass(4000)
past, future = series[:3000], series[3000:]

direct = em.ESNRegressor(horizon=[1, 20, 84]).fit(past)
for row in direct.evaluate(future)["by_horizon"]:
    print(
        f"{row['horizon']:3} steps ahead: NMSE {row['nmse']:.2g}; a linear model has {row['baselines']['linear']:.2g}"
    )

path, low, high = em.ESNRegressor().fit(past).forecast(past, 200, level=0.9)
for step in (0, 49, 99, 199):
    print(
        f"step {step + 1:3}: {path[step]:.4f} ({low[step]:.4f} to {high[step]:.4f}); it was {future[step]:.4f}"
    )
