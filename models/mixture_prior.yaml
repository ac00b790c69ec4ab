# A robust prior: mostly what earlier trials found, with a way out if this one differs.
# The numbers are invented. Try `--set "weights={informed: 0.5, vague: 0.5}"`.
title: A robust mixture prior
description: A trial of 24 patients, of whom more respond than earlier trials suggested.

data:
  responders: [11]
  patients: [24]

constants:
  weights: {informed: 0.8, vague: 0.2}
  a: {informed: 11, vague: 1}
  b: {informed: 32, vague: 1}

# A discrete parameter picks the prior, as it picks the recipe in the candy box.
parameters:
  source: Categorical(p=weights)
  theta: Beta(alpha=a[source], beta=b[source])

observed:
  responders: Binomial(n=patients, p=theta)

labels:
  theta: Response rate
  source[informed]: Chance that the earlier trials apply

expect:
  source[informed]: {mean: 0.74570626, sd: 0.43546347, tolerance: 4e-07}
  source[vague]: {mean: 0.25429374, sd: 0.43546347, tolerance: 4e-07}
  theta: {mean: 0.3622251135, sd: 0.090125279, tolerance: 9e-08}
