# A mean and a variance, both unknown, under a joint prior.
# Data: Michelson's measurements of 1879, from R's `morley`. See data/README.md.
title: The speed of light
description: A hundred measurements, in km/s above 299,000.

data: data/michelson.csv

parameters:
  # var ~ InverseGamma(alpha, beta), and mean ~ Normal(mu, variance var / kappa)
  mean, var: NormalInverseGamma(mu=800, kappa=0.1, alpha=2, beta=5000)

observed:
  speed: Normal(mu=mean, variance=var)

labels:
  mean: Speed, in km/s above 299,000

expect:
  mean: {mean: 852.34765235, sd: 7.84450995, tolerance: 8e-06}
  var: {mean: 6159.787272, sd: 871.12547, tolerance: 0.0009}
