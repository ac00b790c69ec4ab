"""The names of PyMC's distributions, so that a message can know one without importing PyMC."""

_NAMES = """
AR AsymmetricLaplace Bernoulli Beta BetaBinomial Binomial CAR Categorical Cauchy Censored ChiSquared
CustomDist DensityDist DiracDelta Dirichlet DirichletMultinomial DiscreteUniform DiscreteWeibull
EulerMaruyama ExGaussian Exponential Flat GARCH11 Gamma GaussianRandomWalk Geometric Gumbel
HalfCauchy HalfFlat HalfNormal HalfStudentT HurdleGamma HurdleLogNormal HurdleNegativeBinomial
HurdlePoisson HyperGeometric ICAR Interpolated InverseGamma KroneckerNormal Kumaraswamy
LKJCholeskyCov LKJCorr Laplace LogNormal Logistic LogitNormal Lognormal MatrixNormal Mixture Moyal
Multinomial MvGaussianRandomWalk MvNormal MvStudentT MvStudentTRandomWalk NegativeBinomial Normal
NormalMixture OrderedLogistic OrderedMultinomial OrderedProbit Pareto Poisson PolyaGamma RandomWalk
Rice Simulator SkewNormal SkewStudentT StickBreakingWeights StudentT Triangular Truncated
TruncatedNormal Uniform VonMises Wald Weibull Wishart ZeroInflatedBinomial
ZeroInflatedNegativeBinomial ZeroInflatedPoisson ZeroSumNormal
"""
PYMC_DISTRIBUTIONS = frozenset(_NAMES.split())
