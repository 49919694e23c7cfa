"""Optuna's TPE as a rival of the search, driven by searches.rs.

Each line of the input is a search: its seed, its trials and its axes. For each trial, this prints
the index of each axis's value, and reads the sample to lower, or `null` if the trial failed.
"""

import json
import sys

import optuna


def choose(trial: optuna.Trial, name: str, count: int, is_ordered: bool) -> int:
    if is_ordered:
        return trial.suggest_int(name, 0, count - 1)
    return int(str(trial.suggest_categorical(name, range(count))))


def search(seed: int, trials: int, axes: list[tuple[int, bool]]) -> None:
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    for _ in range(trials):
        trial = study.ask()
        cell = [choose(trial, str(at), *axis) for at, axis in enumerate(axes)]
        print(json.dumps(cell), flush=True)
        sample = json.loads(sys.stdin.readline())
        # TPE ignores a failed trial, and would ask for its cell again and again.
        study.tell(trial, float("inf") if sample is None else sample)


optuna.logging.set_verbosity(optuna.logging.ERROR)
while line := sys.stdin.readline():
    search(*json.loads(line))
