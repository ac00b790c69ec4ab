# Rates that borrow strength from each other. `predict --on` takes a new type of ship too.
# Data: McCullagh and Nelder, from R's MASS. See data/README.md.
title: Wave damage to cargo ships
description: Incidents of damage in five types of ship, per thousand months of service.

data: data/ships.csv

parameters:
  average: LogNormal(1, 1)
  likeness: LogNormal(1, 1)   # the larger, the closer the types are to the average
  rate[type]: Gamma(alpha=likeness, beta=likeness / average)

observed:
  incidents: Poisson(mu=rate[type] * months / 1000)

labels:
  average: Incidents in a thousand months, over all types

expect:
  average: {mean: 3.73586, sd: 1.1009, tolerance: 0.0001}
  likeness: {mean: 4.141598, sd: 2.671087, tolerance: 0.0003}
  rate[A]: {mean: 4.3265131, sd: 0.6501729, tolerance: 7e-05}
  rate[B]: {mean: 1.8431325, sd: 0.115334, tolerance: 1e-05}
  rate[C]: {mean: 2.1762918, sd: 0.5630867, tolerance: 6e-05}
  rate[D]: {mean: 3.763676, sd: 0.8444068, tolerance: 8e-05}
  rate[E]: {mean: 5.754261, sd: 1.020019, tolerance: 0.0001}
