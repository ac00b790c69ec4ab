# Groups, aggregated rows and a decision. The numbers are invented.
title: An A/B test
description: Two versions of a checkout page. Should B replace A?

data:
  variant: [A, B]
  orders: [205, 241]
  visitors: [4100, 4050]

parameters:
  theta[variant]: Beta(1, 1)   # one parameter for each state of the column

observed:
  orders: Binomial(n=visitors, p=theta[variant])

# Functions of the parameters. They get a posterior, and are checked against the draws.
derived:
  lift: theta["B"] - theta["A"]
  b_wins: lift > 0
  loss_if_b: max(-lift, 0)

labels:
  b_wins: Chance that B is better
  lift: Gain in conversion from B
  theta: Conversion rate
  loss_if_b: Expected loss from choosing B

expect:
  theta[A]: {mean: 0.05021940517, sd: 0.00340954691, tolerance: 3e-09}
  theta[B]: {mean: 0.05972359329, sd: 0.00372230908, tolerance: 4e-09}
  lift: {mean: 0.009504188, sd: 0.005047831, tolerance: 5e-07}
  b_wins: {mean: 0.9703143, sd: 0.1697188, tolerance: 2e-05}
  loss_if_b: {mean: 5.79488e-05, sd: 0.0004492011, tolerance: 4e-08}
