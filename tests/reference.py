"""The paper's equations as printed, and SciPy on them. Nothing here uses jaxsing's numerics."""

import numpy as np
import scipy.integrate
import scipy.special

import jaxsing as js


def i1(t, j):
    return 2 / np.pi * np.arcsin(t @ j / np.sqrt((1 + t @ t) * (1 + j @ j)))


def i2(t, j):
    a = np.eye(len(j)) + np.outer(j, j)
    return 2 / np.pi * np.linalg.solve(a, t) / np.sqrt(np.linalg.det(a + np.outer(t, t)))


def rows(network):
    return np.concatenate([network.inner, np.asarray(network.outer)[..., None]], axis=-1)


def network(weights):
    weights = np.asarray(weights, float)
    return js.MLP(weights[..., :-1], weights[..., -1])


def stack(*networks):
    return network([rows(member) for member in networks])


def velocity(student, teacher):
    units = [(row[:-1], row[-1]) for row in teacher] + [(row[:-1], -row[-1]) for row in student]
    return np.array(
        [
            [
                *row[-1] * sum(c * i2(t, row[:-1]) for t, c in units),
                sum(c * i1(t, row[:-1]) for t, c in units),
            ]
            for row in student
        ]
    )


def fisher(student):
    """By quadrature, for two inputs."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(90)
    x = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    drive = x @ student[:, :-1].T
    inner = student[:, -1] * np.sqrt(2 / np.pi) * np.exp(-(drive**2) / 2)
    outer = scipy.special.erf(drive / np.sqrt(2))
    slope = np.concatenate([inner[..., None] * x[:, None], outer[..., None]], -1).reshape(
        len(x), -1
    )
    return slope.T @ (np.outer(weights, weights).reshape(-1, 1) * slope) / (2 * np.pi)


def with_best_outer(student, teacher):
    inner = student[:, :-1]
    overlaps = [[i1(a, b) for a in inner] for b in inner]
    target = [sum(row[-1] * i1(row[:-1], j) for row in teacher) for j in inner]
    return np.column_stack([inner, np.linalg.pinv(overlaps) @ target])


def rule_velocity(student, teacher, rates, rule, damping):
    if rule == "bpwa":
        student = with_best_outer(student, teacher)
    force = velocity(student, teacher)
    if rule != "natural":
        return rates * force
    each = np.broadcast_to(rates, student.shape).ravel()
    moves, result = each > 0, np.zeros(student.size)
    metric = fisher(student)[np.ix_(moves, moves)] / each.max() + np.diag(damping / each[moves])
    result[moves] = np.linalg.solve(metric, force.ravel()[moves])
    return result


def scipy_flow(student, teacher, times, rate=(1, 1), rule="gradient", damping=1e-6):
    start, target = rows(student), rows(teacher)
    rates = np.array([rate[0]] * student.inputs + [rate[1]])
    solution = scipy.integrate.solve_ivp(
        lambda t, y: rule_velocity(y.reshape(start.shape), target, rates, rule, damping).ravel(),
        (0, times[-1]),
        start.ravel(),
        "DOP853",
        times,
        rtol=1e-13,
        atol=1e-14,
    )
    path = solution.y.T.reshape(-1, *start.shape)
    return np.array([with_best_outer(w, target) for w in path]) if rule == "bpwa" else path
