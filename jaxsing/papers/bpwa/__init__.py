"""The tables of Chen, Nian and Jin, made from jaxsing's public names.

Each of `FIGURES` and `TABLES` is a function of one `Experiments`.
"""

from jaxsing.papers.bpwa import figures, tables
from jaxsing.papers.bpwa.experiments import Experiments

FIGURES = {"errors": figures.errors}
TABLES = {
    "table-1": tables.table_1,
    "table-2": tables.table_2,
    "table-3": tables.table_3,
    "claims": tables.claims,
}

__all__ = ["FIGURES", "TABLES", "Experiments"]
