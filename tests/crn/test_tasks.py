"""Libraries, templates and losses, against known answers; and what is refused."""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import rl_mind_crn as crn
from crn.helpers import ANTITHETIC, SPECIES, extended, network, quick_task, small_trainer, task_with
from rl_mind_crn import MassAction
from rl_mind_crn.tasks.losses import rhythm
from rl_mind_crn.tasks.tutorials import TUTORIALS

KNOWN = json.loads(Path(__file__).with_name("known_answers.json").read_text("utf-8"))["cases"]


def reactions_of(rows):
    return [MassAction(r["reactants"], r["products"], [r["input"]], [r["rate"]]) for r in rows]


@pytest.mark.parametrize("case", KNOWN, ids=lambda case: case["id"])
def test_known_answers(case):
    template = crn.IOCRN(
        reactions_of(case["template_reactions"]), case["output"], "CVODE", 1e-10, 1e-10
    )
    components = crn.build_MAK_library(template, case["species"], 2)
    task = crn.make_task(template, components, case["kind"], case["species"], params=case["params"])
    for reaction in reactions_of(case["added_reactions"]):
        template.add_reaction(reaction)
    (loss, info), expected = task.compute_reward(template), case["expected"]
    assert loss == pytest.approx(expected["loss"], rel=expected["rel_tol"])
    assert components[1:3] == (expected["M"], expected["M"])
    np.testing.assert_allclose(task.u_list, expected["inputs"], atol=1e-6)
    np.testing.assert_allclose(info["outputs"][:, 0, -1], expected["final_output"], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("rpa", "rpa_published_best"),
        ("logic", "logic_and3"),
        ("dose-response", "dose_linear"),
        ("oscillator-freq", "oscillator_freq_tutorial"),
    ],
)
def test_the_tutorials_are_the_published_tasks(name, known):
    task, case = crn.tutorial_task(name), next(case for case in KNOWN if case["id"] == known)
    net = crn.IOCRN(
        task.template_crn.reactions + reactions_of(case["added_reactions"]), case["output"]
    )
    assert task.compute_reward(net)[0] == pytest.approx(case["expected"]["loss"], rel=1e-3)


def test_the_four_input_gate_is_true_when_two_neighbours_are():
    task = crn.tutorial_task("logic-4")
    wanted = ["11" in "".join(str(int(bit)) for bit in u) for u in task.u_list]
    assert task.compute_reward.targets[:, 0].tolist() == wanted and len(wanted) == 16


def test_the_library_has_the_published_numbering():
    sizes = [len(crn.ReactionLibrary([f"X_{i}" for i in range(n)], 2)) for n in range(2, 7)]
    assert sizes == [31, 91, 211, 421, 757]
    library = crn.ReactionLibrary(SPECIES, 2)
    equations = [library[i].equation for i in (0, 1, 10, 28)]
    assert equations == ["0 -> 0", "0 -> X_1", "X_1 -> 0", "X_3 -> 0"]
    assert [library.index(reaction.equation) for reaction in library] == list(range(91))
    assert crn.ReactionLibrary(["Z", "A"], 2)[1].equation == "0 -> Z"


def test_the_builders_add_what_they_are_asked_for():
    net, labels = crn.build_simple_IOCRN(
        ["B", "A"], {"B": "v"}, ["B", "A"], {"A": "u"}, {"B": 0.5}, {"A": 3}
    )
    assert (labels, net.species_labels, net.input_labels) == (["B", "A"], ["A", "B"], ["u", "v"])
    np.testing.assert_allclose(net.simulate([[2, 4]])[0, :, -1], [4 / 0.5, 3 / 2])
    gate, labels = crn.build_logic_IOCRN(2, True, n_support_species=1, dilution_rate=0.2)
    assert labels == ["X_1", "X_2", "S_1", "OUT"] and gate.num_inputs == 2
    diluted = [(r.equation, r.rate) for r in gate.reactions if r.channel is None]
    assert diluted == [("X_1 -> 0", 0.2), ("X_2 -> 0", 0.2), ("S_1 -> 0", 0.2)]


def test_weights_and_inputs():
    assert crn.build_weights(1, 11, "transient").tolist() == [[0.25] * 2 + [1] * 6 + [2] * 3]
    assert crn.build_weights(2, 3, "steady_state").tolist() == [[0, 0, 3]] * 2
    assert crn.build_weights(2, 2, ("custom", [1, 5])).tolist() == [[1, 5]] * 2
    assert crn.make_time_grid(2, 3).dtype == np.float32

    def inputs(kind, **given):
        return np.array(crn.build_u_list(kind, **given)).tolist()

    assert inputs("logic", n_inputs=2) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert inputs("tracking", n_inputs=1, u_values=[3, 1]) == [[3], [1]]
    assert inputs("dose_response", dose_range=(0, 1, 3)) == [[0], [0.5], [1]]
    assert inputs("logic", n_inputs=2, u_spec=("custom", [[2, 3]])) == [[2, 3]]


def test_targets_follow_their_scenarios_with_several_initial_states():
    # X_2 takes part in nothing, so it stays where it starts. Rows follow the labels as given.
    task = task_with(
        species=["X_3", "X_2", "X_1"],
        output="X_2",
        disturbed=False,
        u_values=[1, 2, 4],
        ic=("values", [[0, 5, 0], [0, 7, 0]]),
        target=lambda X_2, u_1, gain=10: X_2 + gain * u_1,
        weights="uniform",
        norm=2,
    )
    loss, info = task.compute_reward(task.template_crn)
    assert info["targets"][:, 0].tolist() == [15, 17, 25, 27, 45, 47]
    assert loss == pytest.approx((10**2 + 20**2 + 40**2) / 3)


def test_several_outputs_and_relative_errors():
    params = {"u_values": [0], "ic": ("constant", 1), "weights": "uniform", "relative": True}
    task = task_with(output=["X_3", "X_2"], target=[2, 4], norm=2, **params)
    assert task.compute_reward(task.template_crn)[0] == pytest.approx((0.5**2 + 0.75**2) / 2)


@pytest.mark.parametrize(
    "given",
    [
        {"target": lambda u_1: 2 * u_1**2 / (1 + u_1**2)},
        {"target_fn": lambda dose: 2 * dose**2 / (1 + dose**2)},
        {"target": {"type": "hill", "input": "u_1", "vmax": 2, "K": 1, "n": 2}},
    ],
)
def test_a_dose_response_may_be_given_in_several_ways(given):
    task = task_with("dose_response", disturbed=False, dose_range=(0, 2, 3), **given)
    assert task.compute_reward.targets[:, 0].tolist() == [0, 1, 1.6]


def test_a_logic_function_gets_the_vector_of_inputs():
    task = task_with("logic", logic_fn=lambda u: u[0] and not u[1])
    assert task.compute_reward.targets[:, 0].tolist() == [0, 0, 1, 0]


def test_classification_pairs_each_initial_state_with_its_target():
    maps = [([[0, 3, 1], [0, 2, 1]], [1, 0]), ([[0, 1, 4]], [0, 1])]
    params = {"ic_r_maps": maps, "u_list": [[0], [1]], "t_f": 5, "n_t": 10}
    task = task_with("classification", disturbed=False, output=["X_2", "X_3"], **params)
    assert task.compute_reward(task.template_crn)[0] == pytest.approx((2 + 1 + 1 + 1 + 1 + 3) / 6)


def test_the_rhythm_of_known_signals():
    t = np.linspace(0, 80, 8001)
    frequency, damping, regularity = rhythm(np.exp(-0.01 * t) * np.sin(2 * np.pi * t / 10), t)
    assert (frequency, damping) == pytest.approx((0.1, math.exp(0.1)), rel=1e-3)
    assert rhythm(2 + np.sin(2 * np.pi * t / 10), t)[2] == pytest.approx(7 / 8, abs=0.01)
    assert 0.5 < regularity < 7 / 8
    assert rhythm(1 + 0.004 * np.sin(t), t) == (0, 0, 0)


def test_stochastic_losses_against_the_poisson_law():
    params = {"u_list": [[8, 2]], "target": 5, "weights": "steady_state", "t_f": 15, "n_t": 5}
    params |= {"n_trajectories": 8000}
    plain = task_with("ssa_tracking", **params)
    robust = task_with("ssa_robust", rpa_weight=2, cv_weight=3, relative=True, **params)
    net = extended(plain.template_crn, {"X_1 -> X_3": 5})  # X_3 is Poisson with mean 4
    assert plain.compute_reward(net)[0] == pytest.approx(1, abs=0.08)
    assert robust.compute_reward(net)[0] == pytest.approx(2 * 0.2 + 3 * 0.5 * 0.5, abs=0.06)
    reseeded = crn.make_reward_fn_with_overrides(plain, seed=1)
    assert plain.compute_reward(net)[0] == plain.compute_reward(net)[0] != reseeded(net)[0]


@pytest.mark.parametrize("kind", ["ssa_tracking", "ssa_robust"])
def test_a_stochastic_runaway_gets_the_penalty(kind):
    task = task_with(kind, target=1, u_values=[1], LARGE_PENALTY=77)
    assert task.compute_reward(extended(task.template_crn, {"X_1 -> 2 X_1": 1}))[0] == 77


def test_overrides_leave_the_task_alone_and_nothing_is_cached():
    task = quick_task(t_f=200, weights="steady_state")
    net = extended(task.template_crn, {"X_1 -> X_3": 1})  # settles at u_1 / u_2
    before = task.compute_reward(net)[0]
    assert crn.make_reward_fn_with_overrides(task, u_list=[[6, 2]])(net)[0] == pytest.approx(3)
    assert crn.make_reward_fn_with_overrides(task, target=0, u_values=[2])(net)[0] == pytest.approx(
        1
    )
    assert crn.make_reward_fn_with_overrides(task, n_t=7)(net)[1]["outputs"].shape == (4, 1, 7)
    assert task.compute_reward(net)[0] == before == pytest.approx(1.5 / 4)
    assert crn.overrides_get(task, {"t_f": 1}, "t_f") == 1
    assert crn.overrides_get(task, {}, "t_f") == 200
    assert crn.overrides_get(task, {}, "x", fallback_attr="norm", default=9) == 1
    assert crn.overrides_get(task, {}, "norm", default=9) == 9


@pytest.fixture
def own_kind():
    @crn.register_task_kind
    class Peak(crn.TaskKindBase):
        kind = "peak"

        @staticmethod
        def help():
            return {"required": {"height": "how high"}, "notes": "A pulse."}

        def default_u_list(self, task):
            return [np.ones(task.n_inputs)]

        def make_reward_fn(self, task, overrides):
            experiment, height = self.build_experiment(task, overrides), task.params["height"]
            if task.params.get("batched"):
                return crn.Reward(experiment, lambda y: abs(y.max(axis=(1, 2, 3)) - height))

            def reward(state):
                peak = state.simulate(experiment.u_list, task.ic, task.time_horizon).max()
                return math.nan if peak == 1e4 else abs(peak - height)

            return reward

    yield Peak
    crn.unregister_task_kind("peak")


def test_a_users_kind_trains_with_a_plain_function_or_in_batches(own_kind):
    plain, batched = (small_trainer(task_with("peak", height=2, batched=b)) for b in (False, True))
    assert plain.step_epoch() == pytest.approx(batched.step_epoch(), rel=1e-3)
    assert plain.best_crn().to_dict() == batched.best_crn().to_dict()
    runaway = extended(plain.s.crn_template, {"X_1 -> 2 X_1": 1})
    assert crn.run_smoke_reward(plain.s.task, runaway)[0] == 1e4
    assert "* height: how high" in own_kind.pretty_help(bullet="*", return_str=True)
    with pytest.raises(ValueError, match="height"):
        task_with("peak")
    with pytest.raises(ValueError, match="already registered"):
        crn.register_task_kind(own_kind)
    with pytest.raises(ValueError, match="must define its name"):
        crn.register_task_kind(type("Nameless", (crn.TaskKindBase,), {}))


@pytest.mark.parametrize("name", TUTORIALS)
def test_every_tutorial_describes_itself(name, capsys):
    task = crn.tutorial_task(name)
    crn.print_task_summary(task)
    crn.get_task_kind(task.kind).pretty_help(width=60)
    summary, _, help_text = capsys.readouterr().out.partition("Task kind")
    assert task.kind in summary and "0 -> " in summary
    assert "Required" in help_text and max(map(len, help_text.splitlines())) <= 60


def oscillator(**changes):
    params = {"freq_target": 0.1, "osc_w": [0, 1, 1, 1], "u_values": [1], **changes}
    return task_with("oscillator_freq", **params)


def classifier(maps):
    return task_with("classification", ic_r_maps=maps, u_list=[[1, 1]], t_f=1, n_t=5)


REFUSED = {
    "'X 1' cannot name a species": lambda: crn.build_simple_IOCRN(["X 1"], {}, "X"),
    "'<b>' cannot name an input": lambda: crn.build_simple_IOCRN(["A"], {"A": "<b>"}, "A"),
    "'A' is listed twice": lambda: crn.build_simple_IOCRN(["A", "A"], {}, "A"),
    "'X_4'.*output_species": lambda: crn.build_simple_IOCRN(SPECIES, {}, "X_4"),
    "'Y'.*dilution_map": lambda: crn.build_simple_IOCRN(SPECIES, {}, "X_1", None, {"Y": 1}),
    "'A' names both": lambda: crn.build_simple_IOCRN(["A"], {"A": "A"}, "A"),
    "n_inputs must be at most": lambda: crn.build_logic_IOCRN(10),
    "rate of A -> 0.*-1": lambda: MassAction(["A"], [], params=[-1]),
    "rate of A -> 0.*None": lambda: network({"A -> 0": None}).simulate(),
    "not of the form": lambda: MassAction.parse("A = B"),
    "A.*is not in the library": lambda: crn.build_MAK_library(network({"3 A -> 0": 1}), ["A"], 2),
    "'B' is not a species": lambda: crn.build_MAK_library(network({"B -> 0": 1}), ["A"], 2),
    "the limit is 60,000": lambda: crn.ReactionLibrary([f"X{i}" for i in range(50)], 9),
    "'trackng'.*'tracking'": lambda: task_with("trackng"),
    "needs params.'target'": lambda: task_with(u_values=[1]),
    "needs params.'u_values'": lambda: task_with(target=1),
    "'u_value'.*'u_values'": lambda: task_with(target=1, u_value=[1]),
    "'taget'.*'target'": lambda: crn.make_reward_fn_with_overrides(quick_task(), taget=2),
    "'u_3' is not an input or a species": lambda: quick_task(target=lambda u_3: u_3),
    "target in the scenario.*finite": lambda: quick_task(target=math.nan),
    "target in.*division by zero": lambda: quick_task(target=lambda X_1: 1 / X_1),
    "target gives 2 values": lambda: quick_task(target=[1, 2]),
    "'affine'": lambda: quick_task(target={"type": "cubic"}),
    "u_values must be finite and at least 0": lambda: quick_task(u_values=[1, -1]),
    "u_values must be a list": lambda: quick_task(u_values=[]),
    "u_list.*each of the 2 inputs": lambda: quick_task(u_list=[[1, 2, 3]]),
    "u_spec must be": lambda: quick_task(u_spec=("random", 3)),
    "input vectors, and the limit": lambda: quick_task(u_values=range(10_000)),
    "n_t.*the limit": lambda: quick_task(n_t=10**9),
    "values to simulate": lambda: quick_task(n_t=10**6, u_values=range(9)),
    "t_f must be one positive": lambda: quick_task(t_f=0),
    "n_inputs is 3": lambda: quick_task(n_inputs=3),
    "ic must be 'zero'": lambda: quick_task(ic="ones"),
    "each row of ic": lambda: quick_task(ic=("values", [[1, 2]])),
    "raise LARGE_NUMBER": lambda: quick_task(ic=("constant", 1e5)),
    "a target is 20000": lambda: quick_task(target=2e4),
    "weights must have shape": lambda: quick_task(weights=("custom", [1, 2])),
    "weights must be 'transient'": lambda: quick_task(weights="late"),
    "norm must be 1 or 2": lambda: quick_task(norm=3),
    "one input": lambda: task_with("dose_response", target=1, dose_range=(0, 1, 2)),
    "truth_table must be 4": lambda: task_with("logic", truth_table=[0, 1]),
    "logic_fn fails": lambda: task_with("logic", logic_fn=lambda u: u[2]),
    "freq_target must be above 0": lambda: oscillator(freq_target=0),
    "osc_w must be four": lambda: oscillator(osc_w=[1]),
    "t0 = 20 leaves": lambda: oscillator(t_f=10),
    "ic_r_maps.0. needs states of 3": lambda: classifier([([[1, 2]], [1])]),
    "ic_r_maps is empty": lambda: classifier([]),
    "n_trajectories": lambda: task_with("ssa_robust", target=1, u_values=[1], n_trajectories=1),
    "the task has the inputs": lambda: quick_task().compute_reward(network({"A -> 0": 1})),
    "'u_9' is not an input": lambda: quick_task().template_crn.to_sbml(inputs={"u_9": 1}),
    "'rap'.*'rpa'": lambda: crn.tutorial_task("rap"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_is_refused_by_name(message):
    with pytest.raises(ValueError, match=message):
        REFUSED[message]()


def test_a_key_that_nothing_reads_is_pointed_out():
    with pytest.warns(UserWarning, match="does not use params.'colour'"):
        assert quick_task(colour="red").params["colour"] == "red"


def test_a_network_survives_json_and_its_clone_is_independent():
    net = extended(quick_task().template_crn, ANTITHETIC)
    again = crn.IOCRN.from_dict(json.loads(json.dumps(net.to_dict())))
    np.testing.assert_array_equal(again.simulate([[1, 2]]), net.simulate([[1, 2]]))
    clone = net.clone()
    clone.reactions[-1].params[0] = 9
    assert "X_1 + X_2 -> 0     5" in str(net) and net.last_task_info and not clone.last_task_info
