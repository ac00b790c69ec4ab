# Linear regression, with a categorical term and an interaction.
# Data: Whiteside's house, from R's MASS. See data/README.md.
title: Gas use before and after insulation
description: Weekly gas use of one house, in thousands of cubic feet, by outside temperature.

data: data/insulation.csv

states:
  insulation: [Before, After]   # the first state is the baseline

parameters:
  coef, noise: NormalInverseGamma(mu=0, kappa=0.001, alpha=2, beta=0.2)

observed:
  gas: Normal(mu=linear(coef, 1, temperature, insulation, temperature * insulation), variance=noise)

labels:
  coef[insulation=After]: Change in gas use from insulation, at 0 degrees

expect:
  coef[Intercept]: {mean: 6.852223333, sd: 0.133966978, tolerance: 1e-07}
  coef[temperature]: {mean: -0.3930035009, sd: 0.0221575804, tolerance: 2e-08}
  coef[insulation=After]: {mean: -2.128086601, sd: 0.177441301, tolerance: 2e-07}
  "coef[temperature:insulation=After]": {mean: 0.1150201262, sd: 0.031641177, tolerance: 3e-08}
  noise: {mean: 0.1013260681, sd: 0.019148827, tolerance: 2e-08}
