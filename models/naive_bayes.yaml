# Naive Bayes: a class, and features that are independent given it.
# `bayeslab show models/naive_bayes.yaml` writes the shorthand out in full.
# Data: Dawson (1995), from R's `Titanic`. See data/README.md.
title: Who survived the Titanic
description: The 2,201 people on board, counted by class, sex, age and survival.

data: data/titanic.csv
count: people   # each row stands for this many people

# States are optional. Left out, they are the labels in the data, sorted.
states:
  age: [Child, Adult]

naive_bayes:
  class: survived
  features: [class, sex, age]
  smoothing: 1   # a pseudo-count in each cell, so that nothing unseen is impossible

# The shorthand makes p_survived, and a table for each feature: p_sex[survived], and so on.
labels:
  p_survived[Yes]: Chance of surviving
  p_sex[Yes, Female]: Share of women among survivors
  p_sex[No, Female]: Share of women among the lost

expect:
  p_survived[No]: {mean: 0.6768043577, sd: 0.009962275, tolerance: 1e-08}
  p_survived[Yes]: {mean: 0.3231956423, sd: 0.009962275, tolerance: 1e-08}
  p_class[No, 1st]: {mean: 0.08232931727, sd: 0.00710886209, tolerance: 7e-09}
  p_class[No, 2nd]: {mean: 0.1124497992, sd: 0.00817062369, tolerance: 8e-09}
  p_class[No, 3rd]: {mean: 0.3540829987, sd: 0.012368593, tolerance: 1e-08}
  p_class[No, Crew]: {mean: 0.4511378849, sd: 0.0128696187, tolerance: 1e-08}
  p_class[Yes, 1st]: {mean: 0.2853146853, sd: 0.016875746, tolerance: 2e-08}
  p_class[Yes, 2nd]: {mean: 0.1664335664, sd: 0.013919834, tolerance: 1e-08}
  p_class[Yes, 3rd]: {mean: 0.2503496503, sd: 0.0161899817, tolerance: 2e-08}
  p_class[Yes, Crew]: {mean: 0.2979020979, sd: 0.0170914578, tolerance: 2e-08}
  p_sex[No, Female]: {mean: 0.08512064343, sd: 0.00722219914, tolerance: 7e-09}
  p_sex[No, Male]: {mean: 0.91487935657, sd: 0.00722219914, tolerance: 7e-09}
  p_sex[Yes, Female]: {mean: 0.4838709677, sd: 0.0187022915, tolerance: 2e-08}
  p_sex[Yes, Male]: {mean: 0.5161290323, sd: 0.0187022915, tolerance: 2e-08}
  p_age[No, Child]: {mean: 0.0355227882, sd: 0.00479037602, tolerance: 5e-09}
  p_age[No, Adult]: {mean: 0.9644772118, sd: 0.00479037602, tolerance: 5e-09}
  p_age[Yes, Child]: {mean: 0.0813464236, sd: 0.01023048, tolerance: 1e-08}
  p_age[Yes, Adult]: {mean: 0.9186535764, sd: 0.01023048, tolerance: 1e-08}
