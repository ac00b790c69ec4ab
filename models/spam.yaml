# A text column as counts of words. The messages are invented, and model-labelled.
title: A small spam filter
description: Eighteen short messages.

data: data/messages.csv

naive_bayes:
  class: kind
  features: {text: words}

labels:
  p_text[spam, free]: Share of the word "free" in spam
  p_text[ham, free]: Share of the word "free" in other messages

expect:
  p_kind[ham]: {mean: 0.55, sd: 0.10856203, tolerance: 1e-07}
  p_kind[spam]: {mean: 0.45, sd: 0.10856203, tolerance: 1e-07}
  p_text[ham, account]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, approved]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, are]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, at]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, before]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, bring]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, call]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, can]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, chance]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, cheap]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, claim]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, dinner]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, for]: {mean: 0.0327868852, sd: 0.0160567858, tolerance: 2e-08}
  p_text[ham, free]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, friday]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, good]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, has]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, have]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, holiday]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, is]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, last]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, late]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, limited]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, loans]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, looks]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, lunch]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, me]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, meeting]: {mean: 0.0327868852, sd: 0.0160567858, tolerance: 2e-08}
  p_text[ham, money]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, move]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, moved]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, night]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, notes]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, now]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, offer]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, on]: {mean: 0.0327868852, sd: 0.0160567858, tolerance: 2e-08}
  p_text[ham, phone]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, please]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, prize]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, report]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, see]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, send]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, still]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, thanks]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, the]: {mean: 0.0655737705, sd: 0.0223195294, tolerance: 2e-08}
  p_text[ham, this]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, to]: {mean: 0.0409836066, sd: 0.0178758025, tolerance: 2e-08}
  p_text[ham, today]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[ham, train]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, tuesday]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, urgent]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, watches]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, we]: {mean: 0.0245901639, sd: 0.013964382, tolerance: 1e-08}
  p_text[ham, win]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, won]: {mean: 0.00819672131, sd: 0.00812980818, tolerance: 8e-09}
  p_text[ham, you]: {mean: 0.0409836066, sd: 0.0178758025, tolerance: 2e-08}
  p_text[ham, your]: {mean: 0.0163934426, sd: 0.011449677, tolerance: 1e-08}
  p_text[spam, account]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, approved]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, are]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, at]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, before]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, bring]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, call]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, can]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, chance]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, cheap]: {mean: 0.0303030303, sd: 0.0171419826, tolerance: 2e-08}
  p_text[spam, claim]: {mean: 0.0404040404, sd: 0.0196904936, tolerance: 2e-08}
  p_text[spam, dinner]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, for]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, free]: {mean: 0.0505050505, sd: 0.0218984681, tolerance: 2e-08}
  p_text[spam, friday]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, good]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, has]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, have]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, holiday]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, is]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, last]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, late]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, limited]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, loans]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, looks]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, lunch]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, me]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, meeting]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, money]: {mean: 0.0303030303, sd: 0.0171419826, tolerance: 2e-08}
  p_text[spam, move]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, moved]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, night]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, notes]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, now]: {mean: 0.0404040404, sd: 0.0196904936, tolerance: 2e-08}
  p_text[spam, offer]: {mean: 0.0404040404, sd: 0.0196904936, tolerance: 2e-08}
  p_text[spam, on]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, phone]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, please]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, prize]: {mean: 0.0303030303, sd: 0.0171419826, tolerance: 2e-08}
  p_text[spam, report]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, see]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, send]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, still]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, thanks]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, the]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, this]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, to]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, today]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, train]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, tuesday]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, urgent]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, watches]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, we]: {mean: 0.0101010101, sd: 0.0099994898, tolerance: 1e-08}
  p_text[spam, win]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, won]: {mean: 0.0303030303, sd: 0.0171419826, tolerance: 2e-08}
  p_text[spam, you]: {mean: 0.0202020202, sd: 0.0140690791, tolerance: 1e-08}
  p_text[spam, your]: {mean: 0.0404040404, sd: 0.0196904936, tolerance: 2e-08}
