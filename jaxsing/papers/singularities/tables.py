"""The paper's numbers and claims, beside ours."""

import numpy as np

import jaxsing as js
from jaxsing.papers.singularities.experiments import T_END, TARGET_LOSS, Experiments, final_h
from jaxsing.papers.table import Table

# The final weights as printed, in the order of `flatten`.
_TABLE_1 = [0.2901, -0.1457, -0.1152, -0.3309, 0.1667, -0.9129]
_TABLE_2 = [0.6672, 0.3947, 0.3199, -0.1811, 0.4943, -0.5179]
_SECTION_5_1_GRADIENT = 1e-4 * np.array([0.1655, 0.0095, -0.1066, -0.1057, 0.0501, 0.1223])


def table_1(experiments: Experiments) -> Table:
    """The run that stalls at the opposite singularity."""
    return _weights(1, experiments.tables[0], experiments.extended[0], _TABLE_1)


def table_2(experiments: Experiments) -> Table:
    """The run that leaves its plateau."""
    return _weights(2, experiments.tables[1], experiments.extended[1], _TABLE_2)


def claims(experiments: Experiments) -> Table:
    """What the paper's text says of its experiments."""
    first, second = experiments.extended
    slope = np.linalg.norm(js.flatten(js.gradient(experiments.tables[0].final, first.teacher)))
    report, h = js.plateaus(second), [final_h(runs) for runs in experiments.batch]
    escapes, count = experiments.escape_times, experiments.data_sets
    below = f"loss below {TARGET_LOSS:g}"
    rows = [
        [f"Table 1: {below}", "never", f"t = {first.hitting_time:,.0f}"],
        [
            f"Table 1: gradient's norm at t = {T_END:g}",
            f"{np.linalg.norm(_SECTION_5_1_GRADIENT):.2e}",
            f"{slope:.2e}",
        ],
        ["Table 2: plateau", "yes", f"t = {report[0].start:.0f} to {report[0].end:.0f}"],
        ["Table 2: crossing of z = 1", "not given", f"t = {report.crossings[0].t:.3f}"],
        ["Batch, Table 1: ends with h < 0.01", "one set", f"{(h[0] < 0.01).sum()} of {count} sets"],
        ["Batch, Table 2: ends with h > 0.2", "one set", f"{(h[1] > 0.2).sum()} of {count} sets"],
        [f"Online: {below}", "one set", f"{np.isfinite(escapes).sum()} of {count} sets"],
        ["Online: median time of that", "not given", f"t = {np.median(escapes):.0f}"],
        [
            "Online: median final loss",
            "not given",
            f"{np.median(experiments.online.loss[:, -1]):.1e}",
        ],
    ]
    return Table("The paper's claims", ["Claim", "Paper", "jaxsing"], rows)


def _weights(number: int, run: js.Run, extended: js.Run, printed: list[float]) -> Table:
    start, ours, limit = (js.flatten(net) for net in (run.students[0], run.final, extended.final))
    columns = zip(js.weight_names(run.final), start, printed, ours, limit, strict=True)
    return Table(
        f"Table {number}: the weights at t = {T_END:g}",
        ["Weight", "Start", "Paper", "jaxsing", "Difference", "Limit"],
        [
            [name, f"{a:.2f}", f"{paper:.4f}", f"{b:.6f}", f"{b - paper:.1e}", f"{end:.4f}"]
            for name, a, paper, b, end in columns
        ],
    )
