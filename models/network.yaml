# A Bayesian network with a fixed graph. The days are simulated.
# Any column can be predicted from any others: `bayeslab predict --target rain --on FILE`.
title: Why the lawn is wet
description: 400 days of cloud, rain, the sprinkler and the lawn.

data: data/garden.csv
count: days

network:
  parents:
    cloudy: []
    sprinkler: [cloudy]
    rain: [cloudy]
    wet: [sprinkler, rain]
  prior: BDeu(8)   # eight imaginary days, spread evenly over each table

labels:
  p_rain[yes, yes]: Chance of rain on a cloudy day

expect:
  p_cloudy[no]: {mean: 0.5245098039, sd: 0.0246936867, tolerance: 2e-08}
  p_cloudy[yes]: {mean: 0.4754901961, sd: 0.0246936867, tolerance: 2e-08}
  p_sprinkler[no, no]: {mean: 0.4859813084, sd: 0.0340863115, tolerance: 3e-08}
  p_sprinkler[no, yes]: {mean: 0.5140186916, sd: 0.0340863115, tolerance: 3e-08}
  p_sprinkler[yes, no]: {mean: 0.8969072165, sd: 0.0217756229, tolerance: 2e-08}
  p_sprinkler[yes, yes]: {mean: 0.1030927835, sd: 0.0217756229, tolerance: 2e-08}
  p_rain[no, no]: {mean: 0.785046729, sd: 0.0280156403, tolerance: 3e-08}
  p_rain[no, yes]: {mean: 0.214953271, sd: 0.0280156403, tolerance: 3e-08}
  p_rain[yes, no]: {mean: 0.206185567, sd: 0.0289715226, tolerance: 3e-08}
  p_rain[yes, yes]: {mean: 0.793814433, sd: 0.0289715226, tolerance: 3e-08}
  p_wet[no, no, no]: {mean: 0.9416666667, sd: 0.0213066077, tolerance: 2e-08}
  p_wet[no, no, yes]: {mean: 0.0583333333, sd: 0.0213066077, tolerance: 2e-08}
  p_wet[no, yes, no]: {mean: 0.1392405063, sd: 0.0274552337, tolerance: 3e-08}
  p_wet[no, yes, yes]: {mean: 0.8607594937, sd: 0.0274552337, tolerance: 3e-08}
  p_wet[yes, no, no]: {mean: 0.1136363636, sd: 0.0336410565, tolerance: 3e-08}
  p_wet[yes, no, yes]: {mean: 0.8863636364, sd: 0.0336410565, tolerance: 3e-08}
  p_wet[yes, yes, no]: {mean: 0.0238095238, sd: 0.0232492212, tolerance: 2e-08}
  p_wet[yes, yes, yes]: {mean: 0.9761904762, sd: 0.0232492212, tolerance: 2e-08}
