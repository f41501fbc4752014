"""Small networks, tasks and trainers for the tests of this folder."""

import rl_mind_crn as crn
from rl_mind_crn import MassAction

SPECIES = ["X_1", "X_2", "X_3"]
ANTITHETIC = {"X_1 -> X_1 + X_3": 1, "X_3 -> X_2 + X_3": 1, "X_1 + X_2 -> 0": 5}


def extended(template, reactions):
    network = template.clone()
    for equation, rate in reactions.items():
        network.add_reaction(MassAction.parse(equation, rate))
    return network


def network(reactions, output="A", **options):
    return extended(crn.IOCRN([], output, **options), reactions)


def task_with(kind="tracking", *, disturbed=True, output="X_3", species=SPECIES, **params):
    degradation = {"X_3": "u_2"} if disturbed else None
    template, labels = crn.build_simple_IOCRN(species, {"X_1": "u_1"}, output, degradation)
    library = crn.build_MAK_library(template, labels, 2)
    return crn.make_task(template, library, kind, labels, params=params)


def quick_task(**changes):
    return task_with(**{"target": "u_1", "u_values": [0.5, 1], "t_f": 20, "n_t": 50, **changes})


def small_config(**overrides):
    small = crn.Configurator.with_overrides(
        crn.Configurator.preset("fast"),
        policy={"width": 8, "depth": 1, "deep_layer_size": 8},
        train={"batch_size": 16, "n_cpus": 1, "hall_of_fame_size": 4, "render_every": 0},
    )
    return crn.Configurator.with_overrides(small, **overrides)


def small_trainer(task=None, logger=None, **overrides):
    cfg = small_config(**overrides)
    return crn.make_session_and_trainer(cfg, task or quick_task(), "cpu", logger)[1]
