# A hierarchical model. tau is integrated numerically; given it, the rest is in closed form.
# `bayeslab check models/eight_schools.yaml --parametrisation centred` catches a biased sampler.
# Data: Rubin (1981), Estimation in parallel randomized experiments.
title: Eight schools
description: The effect of coaching on test scores, estimated in eight schools.

data:
  school: [A, B, C, D, E, F, G, H]
  effect: [28, 8, -3, 7, -1, 1, 18, 12]
  se: [15, 10, 16, 11, 9, 11, 10, 18]

parameters:
  mu: Normal(0, 5)
  tau: HalfCauchy(5)
  theta[school]: Normal(mu=mu, sigma=tau)

observed:
  effect: Normal(mu=theta[school], sigma=se)

labels:
  mu: Average effect of coaching
  tau: Spread between schools

expect:
  mu: {mean: 4.396821, sd: 3.317704, tolerance: 0.0003}
  tau: {mean: 3.597705, sd: 3.219958, tolerance: 0.0003}
  theta[A]: {mean: 6.211884, sd: 5.593126, tolerance: 0.0006}
  theta[B]: {mean: 4.940178, sd: 4.674268, tolerance: 0.0005}
  theta[C]: {mean: 3.927004, sd: 5.262615, tolerance: 0.0005}
  theta[D]: {mean: 4.757098, sd: 4.780297, tolerance: 0.0005}
  theta[E]: {mean: 3.615477, sd: 4.657453, tolerance: 0.0005}
  theta[F]: {mean: 4.042613, sd: 4.826866, tolerance: 0.0005}
  theta[G]: {mean: 6.296724, sd: 5.077849, tolerance: 0.0005}
  theta[H]: {mean: 4.854253, sd: 5.290801, tolerance: 0.0005}
