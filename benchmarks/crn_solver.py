"""The compiled solver against SciPy's LSODA, on the same networks and at equal accuracy.

    python benchmarks/crn_solver.py [--networks 60]

The networks are the rpa template plus five random reactions, as random search draws them. Each
rate counts simulating all nine scenarios and computing the loss, in CPU time on one thread, without
compilation. An error is that of the loss, relative to LSODA's own at an rtol of 1e-13.

LSODA is run at four tolerances. Each is compared with the loosest setting of ours whose median
and 90th-percentile errors are both no larger.
"""

import argparse
import time

import numpy as np
from scipy.integrate import solve_ivp

from rl_mind.training import Session
from rl_mind_crn import SolverCfg
from rl_mind_crn.simulation.batch import integrate

THEIR_TOLERANCES = [1e-4, 1e-6, 1e-8, 1e-10]
OUR_TOLERANCES = [10.0**-digits for digits in range(3, 12)]
ATOL_PER_RTOL = 1e-3


def lsoda_outputs(reactants, change, rates, x0, times, rtol, atol, may_run_away):
    """The last species over time, from `solve_ivp` used as fast as we know how.

    An event slows every step, so it is told which networks will need one.
    """
    first, second = reactants.T
    stoichiometry, padded = change.T * rates, np.append(x0, 1.0)

    def derivative(t, x):
        padded[:-1] = x
        return stoichiometry @ (padded[first] * padded[second])

    def runaway(t, x):
        return x.max() - 1e4

    runaway.terminal = True
    options = {"rtol": rtol, "atol": atol, "events": runaway if may_run_away else None}
    outputs = solve_ivp(derivative, times[[0, -1]], x0, "LSODA", times, **options).y[-1]
    return np.pad(outputs, (0, len(times) - len(outputs)), constant_values=1e4)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--networks", type=int, default=60)
    count = parser.parse_args().networks

    designer = Session("crn-reinforce", "rpa", overrides={"proposals": "random"}).algorithm
    networks = designer.judge.as_batch(designer.roll_out(designer.envs, designer.generator, count))
    reward = designer.judge.reward
    scenarios = reward.experiment.scenarios()

    rows = designer.template.output_rows
    runs_away = integrate(networks, scenarios, rows, SolverCfg())[1].any(axis=1)

    def theirs(rtol, atol):
        outputs = np.empty((count, len(scenarios.x0), 1, len(scenarios.times)))
        for b, s in np.ndindex(outputs.shape[:2]):
            rates = networks.rates[b] * np.append(scenarios.inputs[s], 1)[networks.channels[b]]
            problem = networks.reactants[b], networks.change[b], rates, scenarios.x0[s]
            outputs[b, s] = lsoda_outputs(*problem, scenarios.times, rtol, atol, runs_away[b])
        return reward.loss(outputs)

    def ours(rtol, atol):
        return reward.scorer(SolverCfg(rtol=rtol, atol=atol), for_search=False)(networks, 1)

    def measure(solver, rtol):
        repeats, started = 0, time.process_time()
        while time.process_time() - started < 0.5:
            losses = solver(rtol, rtol * ATOL_PER_RTOL)
            repeats += 1
        rate = repeats * count / (time.process_time() - started)
        return rate, np.quantile(np.abs(losses / exact - 1), [0.5, 0.9, 1])

    exact = theirs(1e-13, 1e-15)
    ours(1e-3, 1e-6)  # compile
    print(f"{count} networks, of which {runs_away.sum()} run away.\n")
    print("| Solver | rtol | Networks/s | Median error | 90th percentile | Worst |")
    print("|---|--:|--:|--:|--:|--:|")
    results = {}
    for name, solver, tolerances in [
        ("LSODA", theirs, THEIR_TOLERANCES),
        ("ours", ours, OUR_TOLERANCES),
    ]:
        for rtol in tolerances:
            rate, errors = results[name, rtol] = measure(solver, rtol)
            print(
                f"| {name} | {rtol:.0e} | {rate:,.1f} |",
                *(f"{e:.0e} |" for e in errors),
                flush=True,
            )
    print()
    for rtol in THEIR_TOLERANCES:
        rate, errors = results["LSODA", rtol]
        matches = [t for t in OUR_TOLERANCES if (results["ours", t][1][:2] <= errors[:2]).all()]
        if matches:
            ratio = results["ours", matches[0]][0] / rate
            print(
                f"To match LSODA at {rtol:.0e}: ours at {matches[0]:.0e}, {ratio:.0f} times as fast"
            )
        else:
            print(f"No setting of ours is as accurate as LSODA at {rtol:.0e}.")


if __name__ == "__main__":
    main()
