"""Learning rules: each gives the Rosenbrock step a field, and a solver for its Jacobian."""

from jaxsing.dynamics.rules.base import Rule
from jaxsing.dynamics.rules.bpwa import BPWARule
from jaxsing.dynamics.rules.gradient import GradientRule
from jaxsing.dynamics.rules.natural import NaturalRule

RULES: dict[str, type[Rule]] = {"gradient": GradientRule, "natural": NaturalRule, "bpwa": BPWARule}
