"""A network's loss, gradient and Hessian on two inputs, by integrating the network itself.

The plane is cut along each unit's line J·x + b = 0, and each piece has a tanh-sinh rule, whose
nodes crowd towards the cuts. Nothing here is shared with the kernels.
"""

import itertools

import jax.numpy as jnp
import numpy as np
from scipy.special import erf, expit, ndtr

EDGE = 9.5


def bell(a):
    return np.exp(-a * a / 2) / np.sqrt(2 * np.pi)


def logistic(a):
    value, slope = expit(a), expit(a) * expit(-a)
    return value, slope, -slope * np.tanh(a / 2)


def leaky(left):
    return lambda a: (np.where(a > 0, a, left * a), np.where(a > 0, 1, left), 0 * a)


# Each gives φ, φ′ and φ″, apart from the point mass at a kink.
DERIVATIVES = {
    "erf": lambda a: (erf(a / np.sqrt(2)), 2 * bell(a), -2 * a * bell(a)),
    "relu": leaky(0),
    "leaky_relu": leaky(0.01),
    "sigmoid": logistic,
    "tanh": lambda a: (np.tanh(a), 4 * logistic(2 * a)[1], 8 * logistic(2 * a)[2]),
    "softplus": lambda a: (np.logaddexp(a, 0), *logistic(a)[:2]),
    "gelu": lambda a: (a * ndtr(a), ndtr(a) + a * bell(a), (2 - a * a) * bell(a)),
    jnp.arctan: lambda a: (np.arctan(a), 1 / (1 + a * a), -2 * a / (1 + a * a) ** 2),
}
KINKS = {"relu": 1, "leaky_relu": 0.99}


def rule(cuts, step):
    """Nodes and Gaussian weights for each row of cuts."""
    t = np.arange(-3.1, 3.1, step)
    inside = np.pi * np.sinh(t)
    share, weight = expit(inside), step * np.pi * np.cosh(t) * logistic(inside)[1]
    fixed = np.broadcast_to([-EDGE, 0, EDGE], (len(cuts), 3))
    ends = np.sort(np.hstack([np.clip(cuts, -EDGE, EDGE), fixed]))[..., None]
    nodes = ends[:, :-1] + np.diff(ends, axis=1) * share
    weights = np.diff(ends, axis=1) * weight * bell(nodes)
    return nodes.reshape(len(cuts), -1), weights.reshape(len(cuts), -1)


def crossings(lines, point, direction):
    """Where each path point + t·direction meets each line."""
    speed = lines[:, :2] @ direction
    meets = np.abs(speed) > 1e-14 * np.hypot(*lines[:, :2].T)
    return -(point @ lines[meets, :2].T + lines[meets, 2]) / speed[meets]


def expansion(form, rows, teacher_form, teacher, root=None, step=1 / 12):
    """The loss, gradient, Hessian and Fisher matrix over the rows, for inputs root·z."""
    root = np.eye(2) if root is None else root
    networks = [(form, rows), (teacher_form, teacher)]
    lines = np.vstack(
        [np.column_stack([f.inner(r)[:, :2] @ root, f.inner(r)[:, 2:].sum(1)]) for f, r in networks]
    )
    corners = [np.cross(a, b) for a, b in itertools.combinations([*lines, [0, 1, 0]], 2)]
    (first,), (first_weights,) = rule(np.array([[c[0] / c[2] for c in corners if c[2]]]), step)
    points = np.column_stack([first, 0 * first])
    second, weights = rule(crossings(lines, points, np.array([0, 1])), step)
    z = np.stack([np.broadcast_to(first[:, None], second.shape), second], -1).reshape(-1, 2)
    weights = (first_weights[:, None] * weights).ravel()
    z, weights = z[weights > 1e-22], weights[weights > 1e-22]

    def evaluate(z):
        """The inputs with any 1 for the bias, the student's activations, and the error."""
        results = []
        for f, r in networks:
            x = np.column_stack([z @ root.T, np.ones((len(z), int(f.inner_bias)))])
            values = DERIVATIVES[f.activation](x @ f.inner(r).T)
            results.append((x, values, values[0] @ f.outer(r) + f.outer_bias * r[-1, -f.outputs :]))
        return *results[0][:2], results[0][2] - results[1][2]

    x, (value, slope, bend), error = evaluate(z)
    (k, m), d = form.outer(rows).shape, x.shape[1]
    jacobian = np.zeros((len(x), m, *rows.shape))
    for output, outer in enumerate(form.outer(rows).T):
        jacobian[:, output, :k, :d] = (outer * slope)[:, :, None] * x[:, None]
        jacobian[:, output, :k, d + output] = value
        jacobian[:, output, k:, d + output] = 1
    jacobian = jacobian.reshape(len(x) * m, -1)
    weighted = weights[:, None] * error
    fisher = jacobian.T * np.repeat(weights, m) @ jacobian
    bent = np.zeros(rows.shape * 2)
    for i, outer in enumerate(form.outer(rows)):
        bent[i, :d, i, :d] = x.T * (weighted @ outer * bend[:, i]) @ x
        bent[i, :d, i, d:] = x.T * slope[:, i] @ weighted
        bent[i, d:, i, :d] = bent[i, :d, i, d:].T
        if form.activation in KINKS and (norm := np.hypot(*lines[i, :2])):
            normal, level = lines[i, :2] / norm, -lines[i, 2] / norm
            along = np.array([-normal[1], normal[0]])
            (t,), (mass,) = rule(crossings(lines, level * normal[None], along), step)
            on_kink, _, error_there = evaluate(level * normal + t[:, None] * along)
            mass = mass * KINKS[form.activation] * bell(level) / norm
            bent[i, :d, i, :d] += on_kink.T * (mass * (error_there @ outer)) @ on_kink
    gradient = (weighted.ravel() @ jacobian).reshape(rows.shape)
    return (weighted * error).sum() / 2, gradient, fisher + bent.reshape(fisher.shape), fisher
