"""Trying an exercise's reference, and one of its mistakes, on an input worked out on paper."""

import torch

from rl_mind.plugins import registry

NO, YES = [False], [True]


def version(exercise, mistake=None):
    """The reference, or the mistake of this name."""
    definition = registry().load("exercise", exercise)
    mistakes = {known.name: known.function for known in definition.mistakes}
    return definition.reference if mistake is None else mistakes[mistake]


def assert_worked(exercise, mistake, arguments, settings, right, wrong):
    """Arguments that are lists become tensors. The answers may be rounded to two places."""
    for name, answer in ((None, right), (mistake, wrong)):
        inputs = [torch.tensor(given) if isinstance(given, list) else given for given in arguments]
        result = torch.as_tensor(version(exercise, name)(*inputs, **settings)).float()
        expected = torch.tensor(answer).float()
        torch.testing.assert_close(result, expected, atol=0.005, rtol=0, equal_nan=True)
