"""The paper's equations as printed, and SciPy on them. Nothing here uses jaxsing's numerics."""

import numpy as np
import scipy.integrate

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


def scipy_flow(student, teacher, times, rate=(1, 1)):
    start, target = rows(student), rows(teacher)
    rates = np.array([rate[0]] * student.inputs + [rate[1]])
    solution = scipy.integrate.solve_ivp(
        lambda t, y: (rates * velocity(y.reshape(start.shape), target)).ravel(),
        (0, times[-1]),
        start.ravel(),
        "DOP853",
        times,
        rtol=1e-13,
        atol=1e-14,
    )
    return solution.y.T.reshape(-1, *start.shape)
