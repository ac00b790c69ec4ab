# Finite hypotheses, after the candy example in Russell and Norvig's Artificial Intelligence.
# `bayeslab fit models/candy_box.yaml --sequence` shows belief moving with each candy.
title: The candy box
description: Five kinds of box look alike. Ten candies are drawn from one, and all are lime.

# Data may be written here, a list a column.
data:
  candy: [lime, lime, lime, lime, lime, lime, lime, lime, lime, lime]

# Constants are numbers, lists and tables. A table's keys name the states of whatever indexes it.
constants:
  shares: {h1: 0.1, h2: 0.2, h3: 0.4, h4: 0.2, h5: 0.1}   # how often each kind is made
  recipe:
    h1: {cherry: 1, lime: 0}
    h2: {cherry: 0.75, lime: 0.25}
    h3: {cherry: 0.5, lime: 0.5}
    h4: {cherry: 0.25, lime: 0.75}
    h5: {cherry: 0, lime: 1}

# A Categorical prior makes a discrete parameter: here, which kind of box this is.
parameters:
  box: Categorical(p=shares)

# The parameter picks a row of the table.
observed:
  candy: Categorical(p=recipe[box])

labels:
  box[h5]: Chance that the box is all lime

expect:
  box[h1]: {mean: 0.0, sd: 0.0, tolerance: 1e-06}
  box[h2]: {mean: 1.70827e-06, sd: 0.00130700865, tolerance: 1e-09}
  box[h3]: {mean: 0.0034985463, sd: 0.0590449526, tolerance: 6e-08}
  box[h4]: {mean: 0.100871903, sd: 0.301159032, tolerance: 3e-07}
  box[h5]: {mean: 0.895627842, sd: 0.305742719, tolerance: 3e-07}
