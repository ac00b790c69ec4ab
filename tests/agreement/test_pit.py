import numpy as np
import pytest
from scipy import stats

from bayeslab.agreement.pit import pit_of
from bayeslab.agreement.rounding import Rounding


def pit(draws, exact, rounding):
    return pit_of(draws.reshape(1, 1, -1), exact, rounding, 1000, np.arange(len(draws))).u.ravel()


def test_unrounded_draws_get_their_cdf():
    draws = np.random.default_rng(0).normal(size=200)
    assert pit(draws, stats.norm, Rounding()) == pytest.approx(stats.norm.cdf(draws), abs=1e-10)


def test_a_lone_rounded_draw_takes_the_middle_of_its_interval():
    draws = np.array([-2.0, -0.5, 0.1, 1.3])
    middle = (stats.norm.cdf(draws - 0.05) + stats.norm.cdf(draws + 0.05)) / 2
    assert pit(draws, stats.norm, Rounding(10, 9, 0.1)) == pytest.approx(middle)
