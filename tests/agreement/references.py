"""Small exact posteriors on SciPy alone, and chains that follow them."""

from dataclasses import dataclass, field

import numpy as np
from scipy import signal, special, stats

from bayeslab.agreement import Draws
from bayeslab.common.quantities import Quantity


@dataclass
class Family:
    """Marginals from a SciPy family, with an array of each argument."""

    family: object
    arguments: tuple
    cdf_cost: str = "closed"
    mcse = None

    def __post_init__(self):
        self.arguments = tuple(np.ravel(x) for x in np.broadcast_arrays(*self.arguments))

    def cdf(self, x):
        return self.family.cdf(x, *self.arguments)

    def ppf(self, q):
        return self.family.ppf(q, *self.arguments)

    def mean(self):
        return self.family.mean(*self.arguments)

    def std(self):
        return self.family.std(*self.arguments)

    def take(self, entries):
        return Family(self.family, tuple(x[entries] for x in self.arguments))


@dataclass
class Moments:
    """Marginals of which only the moments are known."""

    means: np.ndarray
    sds: np.ndarray
    cdf_cost: str = "absent"
    mcse = None

    def mean(self):
        return self.means

    def std(self):
        return self.sds

    def take(self, entries):
        return Moments(self.means[entries], self.sds[entries], self.cdf_cost)


@dataclass
class Exact:
    """A reference whose `draw(size, rng)` gives joint values of all its parameters."""

    quantities: list
    marginals: dict
    groups: dict
    draw: object
    formulas: dict = field(default_factory=dict)

    def marginal(self, name):
        return self.marginals[name]

    def dependence(self, name):
        return self.groups[name]

    def effective_size(self, name):
        return np.inf

    def sample(self, size, rng, names):
        values = self.draw(size, rng)
        return values | self.derive(values)

    def derive(self, values):
        complete = all(name in values for name in self.groups)
        return {name: formula(values) for name, formula in self.formulas.items() if complete}

    def deriving(self, **formulas):
        self.formulas = formulas
        for name, x in self.derive(self.draw(400_000, np.random.default_rng(0))).items():
            self.quantities.append(Quantity(name, derived=True))
            self.marginals[name] = Moments(np.array([x.mean()]), np.array([x.std()]))
        return self


@dataclass
class Pooled:
    """A reference that knows only a pool of draws of each parameter, and the model's density."""

    quantities: list
    pool: dict
    log_density: object

    def marginal(self, name):
        values = self.pool[name].reshape(len(self.pool[name]), -1)
        states = next(q.states for q in self.quantities if q.name == name)
        if states:
            values = values == np.arange(len(states))
        return Moments(values.mean(axis=0), values.std(axis=0))

    def dependence(self, name):
        return np.zeros(self.pool[name][0].shape, int)

    def effective_size(self, name):
        return len(self.pool[name])

    def sample(self, size, rng, names):
        picked = rng.integers(self.effective_size(names[0]), size=size)
        return {name: self.pool[name][picked] for name in names}


def vector(name, size, dim="arm"):
    states = tuple("ABCDEFGH"[:size]) if size <= 8 else tuple(f"s{i}" for i in range(size))
    return Quantity(name, (dim,), (states,))


def independent(family, *arguments):
    marginals = Family(family, arguments)
    count = len(marginals.arguments[0])

    def draw(size, rng):
        return {"theta": family.rvs(*marginals.arguments, size=(size, count), random_state=rng)}

    return Exact([vector("theta", count)], {"theta": marginals}, {"theta": np.arange(count)}, draw)


def arms():
    return independent(stats.beta, [9, 5], [5, 9])


def dirichlets(alpha):
    alpha = np.asarray(alpha, dtype=float)
    rows, states = (vector("p", size).coords[0] for size in alpha.shape)
    quantity = Quantity("p", ("row", "state"), (rows, tuple(s.lower() for s in states)))
    marginals = Family(stats.beta, (alpha, alpha.sum(axis=1, keepdims=True) - alpha))
    groups = np.repeat(np.arange(len(alpha)), alpha.shape[1]).reshape(alpha.shape)

    def draw(size, rng):
        shape = size, *alpha.shape
        logs = np.log(rng.gamma(alpha + 1, size=shape)) - rng.exponential(size=shape) / alpha
        return {"p": special.softmax(logs, axis=-1)}

    return Exact([quantity], {"p": marginals}, {"p": groups}, draw)


def boxes(p):
    p = np.asarray(p) / np.sum(p)
    quantity = Quantity("box", states=tuple(f"h{i + 1}" for i in range(len(p))))
    marginals = Moments(p, np.sqrt(p * (1 - p)), "closed")

    def draw(size, rng):
        return {"box": rng.choice(len(p), size, p=p)}

    return Exact([quantity], {"box": marginals}, {"box": np.array(0)}, draw)


def mean_and_variance(alpha=3.0):
    def draw(size, rng):
        var = 1 / rng.gamma(alpha, size=size)
        return {"mean": rng.normal(0, np.sqrt(var)), "var": var}

    marginals = {
        "mean": Family(stats.t, (2 * alpha, 0, alpha**-0.5)),
        "var": Family(stats.invgamma, (alpha,)),
    }
    groups = dict.fromkeys(marginals, np.array(0))
    return Exact([Quantity("mean"), Quantity("var")], marginals, groups, draw)


def correlated(rho, count=2):
    def draw(size, rng):
        shared, own = rng.normal(size=(size, 1)), rng.normal(size=(size, count))
        return {"theta": np.sqrt(rho) * shared + np.sqrt(1 - rho) * own}

    marginals = {"theta": Family(stats.norm, (np.zeros(count), 1))}
    return Exact([vector("theta", count)], marginals, {"theta": np.zeros(count, int)}, draw)


def chains_of(reference, seed=0, length=1000, stay=0.0, chains=4):
    """Right chains that repeat the last draw with probability `stay`."""
    rng = np.random.default_rng(seed)
    position = np.arange(chains * length).reshape(chains, length)
    moves = rng.random(position.shape) >= stay
    moves[:, 0] = True
    index = np.maximum.accumulate(position * moves, axis=1)
    return Draws({name: x[index] for name, x in reference.draw(position.size, rng).items()})


def autoregressive(rng, rho, shape):
    """Stationary standard Normal chains of shape (chain, draw, ...)."""
    noise = rng.normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def through(reference, z):
    """Draws of `theta` with these normal scores."""
    return Draws({"theta": reference.marginal("theta").ppf(special.ndtr(z))})
