# The smallest model: one unknown, and one column of data.
title: The biased coin
description: Ten tosses of a coin that may not be fair.

# A path is relative to this file. With no data, the result is the prior.
data: data/coin.csv

# The labels of a Bernoulli column: failure, then success.
states:
  toss: [tails, heads]

# What is unknown, each with its prior. Distributions have PyMC's names and arguments.
parameters:
  theta: Beta(alpha=2, beta=2)   # as if two heads and two tails had been seen already

# How the data arises. The key is a column.
observed:
  toss: Bernoulli(p=theta)

# Plain names for the quantities that the report leads with.
labels:
  theta: Chance of heads

expect:
  theta: {mean: 0.642857143, sd: 0.123717915, tolerance: 1e-07}
