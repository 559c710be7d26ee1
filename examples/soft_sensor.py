"""A soft sensor: estimate a system's output from its input, in integers, and keep up when the system changes."""

import numpy as np

import echomote as em

drive, output = em.narma10(6000)
model = em.ESNRegressor(precision="int", online="nlms", learning_rate=0.1)
model.fit(drive[:3000], output[:3000], channels=["drive"], targets=["output"])

scores = model.evaluate(drive[3000:], output[3000:])
print(f"NMSE {scores['nmse']:.3f}; a linear model has {scores['baselines']['linear']:.3f}")

# The stream learns exactly as the exported C will.
changed, stream, errors = 1.2 * output[3000:] + 0.1, model.stream(), []
for sample, truth in zip(drive[3000:], changed, strict=True):
    errors.append(stream.push(sample)[0] - truth)
    stream.learn(truth)
fixed = model.evaluate(drive[3000:], changed)["nmse"]
print(
    f"After a change: NMSE {fixed:.3f} if fixed, {np.mean(np.square(errors[1000:])) / changed.var():.3f} if it learns"
)

print("Wrote", *em.export(model, "firmware", name="soft"))
print("Mismatches between the C and Python:", em.verify(model, drive[3000:], changed).mismatches)
