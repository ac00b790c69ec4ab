# Logistic regression with six coefficients. It has no closed form, so its figures have an mcse.
# Data: Dawson's table of the Titanic. See data/README.md.
title: Who survived the Titanic
description: The log odds of survival, by sex, age and class.

data: data/titanic.csv
count: people

states:
  survived: ["No", "Yes"]
  sex: [Male, Female]   # the first state is the baseline
  age: [Adult, Child]
  class: [1st, 2nd, 3rd, Crew]

parameters:
  coef: Normal(0, 2.5)

observed:
  survived: Bernoulli(logit_p=linear(coef, 1, sex, age, class))

derived:
  women_odds: exp(coef["sex=Female"])

labels:
  women_odds: Odds of survival of a woman, against a man of her class and age

expect:
  coef[Intercept]: {mean: -0.38388, sd: 0.13562, tolerance: 0.0022}
  coef[sex=Female]: {mean: 2.42267, sd: 0.1405, tolerance: 0.0023}
  coef[age=Child]: {mean: 1.05253, sd: 0.24331, tolerance: 0.004}
  coef[class=2nd]: {mean: -1.00849, sd: 0.19519, tolerance: 0.0032}
  coef[class=3rd]: {mean: -1.76991, sd: 0.1713, tolerance: 0.0029}
  coef[class=Crew]: {mean: -0.85065, sd: 0.15656, tolerance: 0.0025}
  women_odds: {mean: 11.388, sd: 1.6127, tolerance: 0.03}
