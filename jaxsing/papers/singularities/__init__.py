"""The figures and tables of Guo, Wei, Zhao and Zhang, made from jaxsing's public names.

Each of `FIGURES` and `TABLES` is a function of one `Experiments`.
"""

from jaxsing.papers.singularities import figures, tables
from jaxsing.papers.singularities.experiments import Experiments

FIGURES = {
    "figure-1": figures.plateau,
    "figure-2": figures.reduced_laws,
    "figure-3": figures.real_paths,
    "figure-4": figures.averaged,
    "figure-5": figures.batch,
    "figure-6": figures.online,
    "rules": figures.rules,
    "spectra": figures.spectra,
}
TABLES = {"table-1": tables.table_1, "table-2": tables.table_2, "claims": tables.claims}

__all__ = ["FIGURES", "TABLES", "Experiments"]
