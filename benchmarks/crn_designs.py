"""The best loss that each way of searching finds with 102,400 scored candidates.

    python benchmarks/crn_designs.py [--tasks rpa logic-4] [--methods ...] [--seeds 5]

Polishing counts against the budget. Seeds 0 to 4 played no part in tuning. Each best design is
scored again by SciPy's Radau, and "Check" is the largest relative difference that this finds. CPU
seconds are those of one run on one thread, without imports and compilation.
"""

import argparse
import sys
import time

import numpy as np

from rl_mind.training import Session, Trainer
from rl_mind_crn import IOCRN, SolverCfg, tutorial_task

NO_POLISH = {"polish.evaluations_per_epoch": 0}
METHODS = {
    "random": ("balanced", {"proposals": "random", **NO_POLISH}),
    "random+polish": ("balanced", {"proposals": "random"}),
    "rl": ("balanced", NO_POLISH),
    "rl+polish": ("balanced", {}),
    "rl-paper": ("paper", {}),
}


def search(task, method, seed):
    """The best loss, its relative difference from Radau's, and the CPU seconds."""
    preset, overrides = METHODS[method]
    started = time.process_time()
    session = Session("crn-reinforce", task, preset, seed=seed, overrides=overrides)
    best = Trainer(session, save=False).run(progress=False).hall_of_fame.best
    seconds, network = time.process_time() - started, IOCRN.from_dict(best.payload)
    network.solver = SolverCfg("Radau", rtol=1e-7, atol=1e-10, max_steps=10**6)
    loss, info = tutorial_task(task).compute_reward(network)
    peak = info["trajectories"].max()
    progress = f"{task} {method} seed {seed}: {-best.score:.4g} in {seconds:.0f} s; peak {peak:.0f}"
    print(progress, network, sep="\n", file=sys.stderr, flush=True)
    return -best.score, abs(loss / -best.score - 1), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tasks", nargs="+", default=["rpa", "logic-4"])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:4])
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    Session("crn-reinforce", "rpa").algorithm.step()  # compile

    print("| Task | Method | Median | Range | CPU seconds | Check |\n|---|---|--:|--:|--:|--:|")
    for task in arguments.tasks:
        for method in arguments.methods:
            runs = [search(task, method, seed) for seed in range(arguments.seeds)]
            losses, differences, seconds = np.transpose(runs)
            print(
                f"| {task} | {method} | {np.median(losses):.3g} "
                f"| {losses.min():.3g} to {losses.max():.3g} "
                f"| {np.median(seconds):.0f} (at most {seconds.max():.0f}) "
                f"| {differences.max():.0e} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
