from .basins.attractors import Attractors as Attractors
from .basins.dataset import to_xarray as to_xarray
from .basins.result import Basins as Basins
from .basins.starts import grid as grid
from .basins.starts import plane as plane
from .basins.starts import random_starts as random_starts
from .basins.store import load_basins as load_basins
from .basins.store import save as save
from .basins.sweep import sweep as sweep
from .dynamics.flow import flow as flow
from .dynamics.run import Run as Run
from .dynamics.solver import Rodas5P as Rodas5P
from .landscape.exact import I1 as I1
from .landscape.exact import I2 as I2
from .landscape.exact import fisher as fisher
from .landscape.exact import gradient as gradient
from .landscape.exact import hessian as hessian
from .landscape.exact import loss as loss
from .network.mlp import MLP as MLP
from .network.order import flatten as flatten
from .network.order import unflatten as unflatten
from .network.order import weight_names as weight_names
from .papers import guo as guo
from .singular.labels import Outcome as Outcome
from .singular.labels import Singularity as Singularity

__version__: str
