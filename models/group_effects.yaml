# A logistic regression in which each plate has an effect of its own.
# Data: Crowder's seeds. See data/README.md.
title: Germination of seeds on 21 plates
description: Two varieties of broomrape, each on extracts of bean and of cucumber roots.

data: data/seeds.csv

states:
  variety: [O75, O73]   # the first state is the baseline
  extract: [bean, cucumber]

parameters:
  coef: Normal(0, 2.5)
  tau: HalfNormal(1)   # how much plates differ, in log odds
  effect[plate]: Normal(0, tau)

observed:
  germinated: Binomial(n=seeds, logit_p=linear(coef, 1, variety, extract, variety * extract) + effect[plate])

labels:
  coef[extract=cucumber]: Change in log odds from cucumber, for O75
  tau: Spread of the plates

expect:
  coef[Intercept]: {mean: -0.53178, sd: 0.2075, tolerance: 0.0042}
  coef[variety=O73]: {mean: 0.04076, sd: 0.33153, tolerance: 0.0063}
  coef[extract=cucumber]: {mean: 1.32929, sd: 0.29185, tolerance: 0.0063}
  "coef[variety=O73:extract=cucumber]": {mean: -0.78837, sd: 0.4564, tolerance: 0.0093}
  tau: {mean: 0.34001, sd: 0.1443, tolerance: 0.0032}
  effect[1]: {mean: -0.24689, sd: 0.28535, tolerance: 0.0047}
  effect[2]: {mean: -0.00324, sd: 0.24467, tolerance: 0.0044}
  effect[3]: {mean: -0.24529, sd: 0.25385, tolerance: 0.0043}
  effect[4]: {mean: 0.30964, sd: 0.27206, tolerance: 0.0049}
  effect[5]: {mean: 0.12851, sd: 0.26357, tolerance: 0.0047}
  effect[6]: {mean: 0.09711, sd: 0.34012, tolerance: 0.0055}
  effect[7]: {mean: 0.07689, sd: 0.24403, tolerance: 0.0043}
  effect[8]: {mean: 0.2143, sd: 0.25568, tolerance: 0.0044}
  effect[9]: {mean: -0.1459, sd: 0.25962, tolerance: 0.0043}
  effect[10]: {mean: -0.293, sd: 0.25866, tolerance: 0.0044}
  effect[11]: {mean: 0.0967, sd: 0.31338, tolerance: 0.005}
  effect[12]: {mean: 0.15463, sd: 0.3127, tolerance: 0.0054}
  effect[13]: {mean: -0.08246, sd: 0.2829, tolerance: 0.0048}
  effect[14]: {mean: -0.16543, sd: 0.2921, tolerance: 0.0048}
  effect[15]: {mean: 0.28515, sd: 0.29622, tolerance: 0.0055}
  effect[16]: {mean: -0.17547, sd: 0.36411, tolerance: 0.006}
  effect[17]: {mean: -0.26944, sd: 0.34039, tolerance: 0.0053}
  effect[18]: {mean: 0.05709, sd: 0.27071, tolerance: 0.0046}
  effect[19]: {mean: -0.01416, sd: 0.27687, tolerance: 0.0045}
  effect[20]: {mean: 0.2645, sd: 0.28677, tolerance: 0.0051}
  effect[21]: {mean: -0.05521, sd: 0.32582, tolerance: 0.0051}
