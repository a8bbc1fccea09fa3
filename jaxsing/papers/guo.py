"""The settings of Guo, Wei, Zhao and Zhang, "Theoretical analysis of learning dynamics near the
opposite singularities in multilayer perceptrons".
"""

from jaxsing.network.mlp import MLP

_TABLES_INNER = [[0.40, 0.10], [-0.50, 0.35]]


def teacher() -> MLP:
    """The teacher of all the paper's experiments."""
    return MLP(inner=[[0.2, -0.5], [0.7, 0.4]], outer=[0.5, 0.3])


def table_1_start() -> MLP:
    """The start that stalls at the opposite singularity until t ≈ 3e6."""
    return MLP(inner=_TABLES_INNER, outer=[-0.12, -1.08])


def table_2_start() -> MLP:
    """The start that leaves its plateau at t ≈ 2,500."""
    return MLP(inner=_TABLES_INNER, outer=[-0.12, -0.90])
