"""A short way to write a mistake: as a formula of the call's arguments."""

import inspect
from collections.abc import Callable
from typing import Any

from rl_mind.exercises import Mistake


class Arguments:
    """The arguments of one call, as attributes."""

    def __init__(self, reference: Callable[..., Any], given: dict[str, Any]):
        self._reference, self._given = reference, given

    def __getattr__(self, name: str) -> Any:
        return self._given[name]

    def right(self, **replaced: Any) -> Any:
        """What the reference gives, with these arguments replaced."""
        return self._reference(**self._given | replaced)


Formula = Callable[[Arguments], Any]


def mistakes_of(reference: Callable[..., Any]) -> Callable[[str, str, Formula], Mistake]:
    """Gives `wrong(name, hint, formula)`, which makes a mistake with the reference's signature."""
    signature = inspect.signature(reference)

    def wrong(name: str, hint: str, formula: Formula) -> Mistake:
        def function(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            return formula(Arguments(reference, bound.arguments))

        return Mistake(name, hint, function)

    return wrong


WRONG_SIGN = "This is the objective, which should go up. The optimiser makes your result go down."
SUM_FOR_MEAN = "Your loss grows with the number of samples, and the size of each step with it."
NOT_AVERAGED = "Each sample's loss is right, but the optimiser needs one number for the batch."
COLUMN_AGAINST_ROW = (
    "A column [N, 1] has met a row [N], and broadcasting has paired every sample with every "
    "other. Print the shapes on the way."
)
TARGET_GETS_A_GRADIENT = (
    "A target is a label, and a label must hold still. With a gradient, the optimiser can lower "
    "the loss by moving the target towards the prediction."
)
GRADIENT_CUT = (
    "Nothing can learn from this result. Does something on the way leave torch's graph, such as "
    "item(), detach(), NumPy or a new tensor?"
)
