"""Fits the model of instances under load, and prints its errors on families of workloads that it has not seen.

    score_load.py SCORES_FOLDER

Geekbench's threads share one job, so their scores include its serial part. That is fitted beside the model by Amdahl's
law, and is no part of it: a user's serial part comes from the profile.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import print_table
from scipy import sparse
from scipy.sparse.linalg import splu
from score_data import KeptWorkload, kept_workloads, read_machines
from stand_ins import PREFIX

from mica_phase.base.types import Floats, Integers, Mask
from mica_phase.models.common.ranges import CONFIDENCE
from mica_phase.models.scored.instances import Instances
from mica_phase.models.scored.load import (
    INSTANCE_TERMS,
    MACHINE_TERMS,
    LoadModel,
    Traffic,
    baseline_gains,
    error_sizes,
    terms,
    traffic_of,
)
from mica_phase.models.scored.machine_facts import MachineFacts

# Each term's coefficient is a sum of effects, from the narrowest level to the widest. These are the standard deviations
# of their priors. The levels with a workload take up its quirks, and are left out of the model.
PRIORS = {
    "instance": {"smt": 0.04, "sharing": 0.03, "scattered": 0.05},
    "machine": {"smt": 0.04, "sharing": 0.03, "scattered": 0.1, "streamed": 0.05},
    "workload on CPU group": {"sharing": 0.04},
    "CPU group": {"sharing": 0.03, "scattered": 0.1, "streamed": 0.05},
    "workload on microarchitecture": {"smt": 0.03},
    "microarchitecture": {"smt": 0.04, "scattered": 0.1, "streamed": 0.05},
    "workload": {"smt": 0.04},
    "all": {"smt": 0.1, "sharing": 0.05, "scattered": 0.3, "streamed": 0.05},
}
DIVISIONS = "sng.cpu-div16"  # it keeps one divider busy, which says little about what SMT gives a program
DIVISIONS_QUIRK = 4  # times the usual one
NOISE = 0.04  # in log gain; a larger error counts only in proportion, as in Huber's loss
STEPS = 6  # of Gauss and Newton's method
USUAL_SERIAL_SHARE = 0.03  # where the steps start


@dataclass(frozen=True, eq=False, kw_only=True)
class Gains:
    """The published gains with every core or every vCPU busy. `table` has a row for each."""

    machines: Sequence[MachineFacts]
    instances: Instances
    table: pd.DataFrame
    traffic: Traffic

    def column(self, name: str) -> Any:
        return self.table[name].to_numpy()


def read_instances(folder: Path, machines: Sequence[MachineFacts]) -> Instances:
    places = [(machine.name, instance) for machine in machines for instance in machine.instances]
    table = pd.read_csv(folder / "instances.csv").set_index(["machine", "instance"]).loc[places]
    return Instances(
        names=tuple(instance for _, instance in places),
        machines=np.repeat(np.arange(len(machines)), [len(machine.instances) for machine in machines]),
        vcpus=table["vcpus"].to_numpy(),
        cores=table["cores"].to_numpy(),
        memory_gib=table["memory_gib"].to_numpy(),
    )


def read_gains(folder: Path, machines: Sequence[MachineFacts], kept: dict[str, KeptWorkload]) -> Gains:
    instances = read_instances(folder, machines)
    of_instance = [machines[index] for index in instances.machines]
    sizes = pd.DataFrame(
        {
            "machine": [machine.name for machine in of_instance],
            "instance": instances.names,
            "row": np.arange(len(instances)),
            "vcpus": instances.vcpus,
            "cores": instances.cores,
            "CPU group": [machine.group for machine in of_instance],
            "microarchitecture": [machine.microarchitecture for machine in of_instance],
        }
    )
    scores = pd.read_csv(folder / "load.csv").merge(sizes)
    alone = scores[scores.threads == 1][["row", "workload", "score"]].rename(columns={"score": "alone"})
    is_full = (scores.threads > 1) & ((scores.threads == scores.vcpus) | (scores.threads == scores.cores))
    table = scores[is_full & scores.workload.isin(kept)].merge(alone)
    table["log gain"] = np.log(table.score / table.alone)
    table["family"] = [kept[name].family for name in table.workload]
    table["shares a job"] = table.workload.str.startswith(PREFIX)
    traffic = {name: traffic_of(workload.run) for name, workload in kept.items()}
    by_row = np.array([traffic[name] for name in table.workload])
    return Gains(machines=machines, instances=instances, table=table, traffic=Traffic(*by_row.T))


def _codes(data: Gains, level: str) -> tuple[Integers, Integers]:
    """Returns the level's group for each gain, and for each instance; for a level with a workload, only the first."""
    if level.startswith("workload"):
        columns = level.split(" on ")
        return data.table.groupby(columns).ngroup().to_numpy().astype(np.int64), np.zeros(0, np.int64)
    machines = [data.machines[index] for index in data.instances.machines]
    names = {
        "instance": list(range(len(machines))),
        "machine": [machine.name for machine in machines],
        "CPU group": [machine.group for machine in machines],
        "microarchitecture": [machine.microarchitecture for machine in machines],
        "all": [0] * len(machines),
    }
    of_instances = np.unique(np.array(names[level]), return_inverse=True)[1]
    return of_instances[data.column("row")], of_instances


def _one_hot(codes: Integers, values: Floats, width: int) -> Any:
    return sparse.csr_array((values, (np.arange(len(codes)), codes)), shape=(len(codes), width))


def _effects(data: Gains) -> Iterator[tuple[str, str, Any, Integers]]:
    """Yields each level and term, with its columns of the design in units of the prior, and each instance's column."""
    of_terms = terms(data.traffic, data.column("threads"), data.column("cores"))
    for level, priors in PRIORS.items():
        codes, of_instances = _codes(data, level)
        for term, prior in priors.items():
            values = prior * of_terms[:, MACHINE_TERMS.index(term)]
            if level.startswith("workload") and term == "smt":
                values = values * np.where(data.column("workload") == DIVISIONS, DIVISIONS_QUIRK, 1)
            yield level, term, _one_hot(codes, values, max(codes.max(), of_instances.max(initial=0)) + 1), of_instances


def _ridge(design: Any, targets: Floats, weights: Floats) -> Floats:
    weighted = design.multiply(weights[:, None]).tocsc()
    normal = (weighted.T @ weighted + sparse.eye(design.shape[1])).tocsc()
    # The narrowest levels come first, which is the order that keeps the factors sparse.
    factors = splu(normal, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    solution: Floats = factors.solve(weighted.T @ (targets * weights))
    return solution


def with_serial_part(log_gains: Floats, serial_shares: Any) -> Floats:
    with_part: Floats = -np.log(serial_shares + (1 - serial_shares) * np.exp(-log_gains))
    return with_part


def fit(data: Gains, is_seen: Mask) -> tuple[LoadModel, dict[str, float]]:
    """Returns the model without its range, and the serial share of each workload that shares a job and was seen."""
    effects = list(_effects(data))
    design = sparse.hstack([columns for _, _, columns, _ in effects]).tocsr()
    design.eliminate_zeros()
    workloads, names = pd.factorize(data.table.workload)
    shares_job = data.column("shares a job")
    baseline = np.log(baseline_gains(data.column("threads"), data.column("cores")))
    coefficients, serial_shares = np.zeros(design.shape[1]), np.full(len(names), USUAL_SERIAL_SHARE)
    for _ in range(STEPS):
        correction, serial = design @ coefficients, np.where(shares_job, serial_shares[workloads], 0)
        predicted = with_serial_part(baseline + correction, serial)
        errors = data.column("log gain") - predicted
        by_correction = 1 - serial * np.exp(predicted)
        by_serial = np.where(shares_job, np.expm1(-baseline - correction) * np.exp(predicted), 0)
        slopes = sparse.hstack([design.multiply(by_correction[:, None]), _one_hot(workloads, by_serial, len(names))])
        weights = np.where(is_seen, 1 / np.sqrt(NOISE * np.maximum(abs(errors), NOISE)), 0)
        solution = _ridge(slopes.tocsr(), errors + by_correction * correction, weights)
        coefficients, changes = np.split(solution, [design.shape[1]])
        serial_shares = np.clip(serial_shares + changes, 0, 0.9)

    seen = set(data.column("workload")[is_seen & shares_job])
    return _as_model(data, effects, coefficients), {
        name: share for name, share in zip(names, serial_shares.tolist(), strict=True) if name in seen
    }


def _as_model(data: Gains, effects: list[tuple[str, str, Any, Integers]], coefficients: Floats) -> LoadModel:
    of_machines = np.zeros((len(data.machines), len(MACHINE_TERMS)))
    of_instances = np.zeros((len(data.instances), len(INSTANCE_TERMS)))
    first_instances = np.searchsorted(data.instances.machines, np.arange(len(data.machines)))
    ends = np.cumsum([columns.shape[1] for _, _, columns, _ in effects])
    for (level, term, _, codes), values in zip(effects, np.split(coefficients, ends[:-1]), strict=True):
        if level == "instance":
            of_instances[:, INSTANCE_TERMS.index(term)] = PRIORS[level][term] * values[codes]
        elif len(codes):
            of_machines[:, MACHINE_TERMS.index(term)] += PRIORS[level][term] * values[codes[first_instances]]
    return LoadModel(instances=data.instances, of_machines=of_machines, of_instances=of_instances, width=1)


def cross_validate(data: Gains) -> tuple[Floats, Floats]:
    """Returns each log gain as predicted without its family, and the median serial share of the other families."""
    log_gains, serial_shares = np.zeros((2, len(data.table)))
    for family in data.table.family.unique():
        model, of_others = fit(data, data.column("family") != family)
        for rows in (
            data.table[data.table.family == family]
            .groupby(["workload", data.table.threads == data.table.vcpus])
            .groups.values()
        ):
            first = rows[0]
            traffic = Traffic(data.traffic.scattered[first], data.traffic.streamed[first])
            busy = np.ones(len(data.instances), np.int64)
            busy[data.column("row")[rows]] = data.column("threads")[rows]
            log_gains[rows] = np.log(model.gains(traffic, busy))[data.column("row")[rows]]
            serial_shares[rows] = np.median(list(of_others.values()))
    return log_gains, np.where(data.column("shares a job"), serial_shares, 0)


def fit_with_range(data: Gains) -> LoadModel:
    """Returns the model of all gains. Its range is set by left-out families, each with its own serial share."""
    model, serial_shares = fit(data, np.ones(len(data.table), bool))
    serial = data.table.workload.map(serial_shares).fillna(0).to_numpy()
    errors = data.column("log gain") - with_serial_part(cross_validate(data)[0], serial)
    sizes = abs(errors) / error_sizes(data.traffic, data.column("threads"), data.column("cores"))
    weights = 1 / data.table.groupby("workload").row.transform("size").to_numpy()
    width = float(np.quantile(sizes, CONFIDENCE, weights=weights, method="inverted_cdf"))
    return LoadModel(
        instances=model.instances, of_machines=model.of_machines, of_instances=model.of_instances, width=width
    )


def ratio_errors(data: Gains, log_gains: Floats) -> "pd.Series[float]":
    """Returns each workload's median error in the throughput ratio of two instances with as many vCPUs, all busy."""
    table = data.table.assign(error=data.column("log gain") - log_gains).query("threads == vcpus")

    def of_workload(rows: pd.DataFrame) -> float:
        by_size = [errors.to_numpy() for _, errors in rows.groupby("vcpus").error]
        pairs = [abs(errors[:, None] - errors)[np.triu_indices(len(errors), 1)] for errors in by_size]
        return float(np.expm1(np.median(np.concatenate(pairs))))

    return pd.Series({name: of_workload(rows) for name, rows in table.groupby("workload")})


def main() -> None:
    folder = Path(sys.argv[1])
    data = read_gains(folder, read_machines(folder), kept_workloads().workloads)
    log_gains, serial_shares = cross_validate(data)
    baseline = np.log(baseline_gains(data.column("threads"), data.column("cores")))
    methods = {
        "Model": with_serial_part(log_gains, serial_shares),
        "Model, with no serial part": log_gains,
        "Baseline: cores, times 1.25 for SMT": baseline,
        "The same, with the serial part": with_serial_part(baseline, serial_shares),
        "Baseline: vCPUs": np.log(data.column("threads")),
    }
    errors = pd.DataFrame({method: ratio_errors(data, predicted) for method, predicted in methods.items()})
    print_table(("Workload", *methods), ((name, *(f"{e:.1%}" for e in row)) for name, row in errors.iterrows()))
    of_copies = errors[~errors.index.str.startswith(PREFIX)]
    print_table(
        ("Method", "Median", "Mean", "Mean of independent copies"),
        (
            (name, f"{errors[name].median():.1%}", f"{errors[name].mean():.1%}", f"{of_copies[name].mean():.1%}")
            for name in methods
        ),
    )


if __name__ == "__main__":
    main()
