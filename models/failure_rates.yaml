# Exposure and censoring. The numbers are invented.
title: Failure rates
description: Eight machines, their minor faults, and the life of their main bearings.

data:
  months: [12, 30, 24, 6, 18, 36, 9, 27]
  faults: [1, 4, 2, 0, 3, 5, 1, 2]
  hours: [820, 1650, 430, 310, 1210, 2900, 540, 960]
  running: [no, yes, no, yes, no, no, yes, no]   # yes: the bearing has not failed yet

parameters:
  rate: Gamma(alpha=1, beta=10)
  hazard: Gamma(alpha=2, beta=2000)

observed:
  faults: Poisson(mu=rate * months)
  hours: Exponential(lam=hazard, censored=running)

derived:
  life: 1 / hazard

labels:
  rate: Faults a month
  life: Mean life of a bearing, in hours

expect:
  rate: {mean: 0.1104651163, sd: 0.0253424357, tolerance: 3e-08}
  hazard: {mean: 0.000646950092, sd: 0.000244524151, tolerance: 2e-10}
  life: {mean: 1803.3333, sd: 806.4752, tolerance: 0.08}
