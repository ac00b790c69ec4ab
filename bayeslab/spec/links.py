"""Rewrites of link functions that keep their digits where a probability is close to 0 or 1."""

from bayeslab.spec.expression import ONE, Apply, Expr
from bayeslab.spec.syntax import Number

_SYNONYMS = {"sigmoid": "invlogit", "Phi": "invprobit"}


def applied(function: str, *operands: Expr) -> Expr:
    """Return a function of some operands, in a form that is stable in the tails of a link."""
    function = _SYNONYMS.get(function, function)
    match function, operands:
        case "-", (Number(1), Apply("invlogit" | "invprobit") as p):
            return complement(p)
        case "log1p", (Apply("neg", (Apply("invlogit" | "invprobit") as p,)),):
            return applied("log", complement(p))
        case "log1p", (Apply("exp", (x,)),):
            return Apply("softplus", (x,))
        case "log", (Apply("invlogit" | "invprobit") as p,):
            return _negated(Apply("softplus", (_negated(applied("logit", p)),)))
        case "logit", (p,) if (log_odds := logit(p)) is not None:
            return log_odds
        case "probit", (Apply("invprobit", (x,)),):
            return x
    return Apply(function, operands)


def logit(p: Expr) -> Expr | None:
    """Return the log odds if p is an inverse link, whose own log would overflow."""
    match p:
        case Apply("invlogit", (x,)):
            return x
        case Apply("invprobit", operands):
            return Apply("probit_log_odds", operands)
        case Apply("/", (top, Apply("+", (left, Apply("exp", (power,)))))) if top == left == ONE:
            return _negated(power)
        case Apply("where", (test, a, b)) if (first := logit(a)) and (second := logit(b)):
            return Apply("where", (test, first, second))
    return None


def complement(p: Expr) -> Expr:
    """Return 1 - p, in a form that keeps its digits where a link or a share is close to 1."""
    match p:
        case Apply("invlogit" | "invprobit" as link, (x,)):
            return Apply(link, (_negated(x),))
        case Apply("where", (test, a, b)):
            return Apply("where", (test, complement(a), complement(b)))
        case Apply("/", (part, Apply("+", (left, right)))) if part in (left, right):
            rest = right if part == left else left
            return Apply("/", (ONE, Apply("+", (ONE, Apply("/", (part, rest))))))
    return Apply("-", (ONE, p))


def _negated(x: Expr) -> Expr:
    return x.operands[0] if isinstance(x, Apply) and x.function == "neg" else Apply("neg", (x,))
