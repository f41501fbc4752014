"""Each exercise accepts right answers, names its mistakes, and catches mutants of its reference."""

import ast
import copy
import inspect
import itertools

import numpy as np
import pytest
import torch

from rl_mind_grader import diagnose
from rl_mind_grader.testing import ExerciseConformance


def gae_by_its_definition(r, v, next_v, terminated, truncated, *, gamma, lam):
    r, v, next_v = (x.numpy().astype(float) for x in (r, v, next_v))
    advantage = np.zeros_like(r)
    for t, b in np.ndindex(r.shape):
        for k in range(t, len(r)):
            future = 0 if terminated[k, b] else next_v[k, b]
            advantage[t, b] += (gamma * lam) ** (k - t) * (r[k, b] + gamma * future - v[k, b])
            if terminated[k, b] or truncated[k, b]:
                break
    return advantage


def gae_as_a_lambda_return(reward, value, next_value, terminated, truncated, gamma, lam):
    returns = []
    for t in reversed(range(len(reward))):
        blend = (1 - lam) * next_value[t] + lam * (returns[0] if returns else next_value[t])
        future = torch.where(truncated[t], next_value[t], blend) * (1 - terminated[t].float())
        returns.insert(0, reward[t] + gamma * future)
    return torch.stack(returns) - value


def clip_loss_by_cases(log_prob, old_log_prob, advantage, *, clip):
    ratio = log_prob.double().exp() / old_log_prob.double().exp()
    limited = torch.where(advantage > 0, ratio.clamp(max=1 + clip), ratio.clamp(min=1 - clip))
    return -(limited @ advantage.double()) / len(ratio)


def clip_loss_with_a_loop(new, old, advantages, *, clip):
    losses = []
    for ratio, a in zip(torch.exp(new - old), advantages, strict=True):
        losses.append(max(-a * ratio, -a * min(max(ratio, 1 - clip), 1 + clip)))
    return sum(losses) / len(losses)


SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.BitOr: ast.BitAnd}
OTHER_METHODS = {"minimum": "maximum", "mean": "sum", "exp": "abs", "zeros_like": "ones_like"}


def replacements(node):
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right, ast.BinOp(node.left, SWAPS[type(node.op)](), node.right))
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.Attribute) and node.attr in OTHER_METHODS:
        yield ast.Attribute(node.value, OTHER_METHODS[node.attr], node.ctx)
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Name):
        yield ast.parse(f"{ast.unparse(node.value)}[{node.slice.id} - 1]", mode="eval").body


def mutants(function):
    """The function with one operator flipped, one term dropped or one index shifted."""
    tree = ast.parse(inspect.getsource(function))
    for position, node in enumerate(ast.walk(tree)):
        for replacement in replacements(node):
            mutant = copy.deepcopy(tree)
            target = next(itertools.islice(ast.walk(mutant), position, None))
            target.__class__, target.__dict__ = type(replacement), vars(copy.deepcopy(replacement))
            namespace = dict(function.__globals__)
            exec(ast.unparse(mutant), namespace)
            yield f"{ast.unparse(node)} -> {ast.unparse(replacement)}", namespace[function.__name__]


class Thorough(ExerciseConformance):
    seeds = range(5)

    def test_mutants_fail(self):
        changes = list(mutants(self.definition().reference))
        assert len(changes) > 10
        assert [
            change for change, mutant in changes if diagnose(self.exercise, mutant).passed
        ] == []

    @pytest.mark.parametrize("seed", [0, 1])
    def test_zeros_earn_nothing(self, seed):
        reference = self.definition().reference
        zeros = diagnose(self.exercise, lambda *a, **k: 0 * reference(*a, **k), seed=seed)
        assert (zeros.score, zeros.mistake) == (0, None)


class TestGae(Thorough):
    exercise = "gae"
    solutions = (gae_by_its_definition, gae_as_a_lambda_return)


class TestClipLoss(Thorough):
    exercise = "ppo_clip_loss"
    solutions = (clip_loss_by_cases, clip_loss_with_a_loop)

    @pytest.mark.parametrize(
        "nearly",
        [
            lambda new, old, a, clip: clip_loss_by_cases(
                torch.minimum(new, old + 2), old, a, clip=clip
            ),
            lambda new, old, a, clip: clip_loss_by_cases(
                new[a != 0], old[a != 0], a[a != 0], clip=clip
            ),
            lambda new, old, a, clip: clip_loss_by_cases(
                new, (old.exp() + 1e-8).log(), a, clip=clip
            ),
        ],
        ids=["caps the ratio", "drops zero advantages", "pads the old probability"],
    )
    def test_near_misses_fail(self, nearly):
        assert not diagnose(self.exercise, nearly).passed
