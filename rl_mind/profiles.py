"""How much work a notebook does: everything, or just enough to test that it runs."""

import enum
import logging
import numbers
import os
import re
from typing import Any

_log = logging.getLogger(__name__)
_chosen: dict[str, "Profile"] = {}


class Profile(enum.IntEnum):
    FAST_TEST = 0
    FULL = 1

    @classmethod
    def pick(cls, *default: Any, **by_rung: Any) -> Any:
        """`Profile.pick(fast_test=100, full=50_000)`: the value for the current profile.

        Failing that, the positional default; failing that, the other profile's value.
        """
        names = [rung.name.lower() for rung in cls]
        if len(default) > 1 or not by_rung or not by_rung.keys() <= set(names):
            raise TypeError(
                f"pick takes at most one default and at least one keyword of {names}, "
                f"got {len(default)} default(s) and {list(by_rung)}"
            )
        fallback = default[0] if default else next(iter(by_rung.values()))
        return by_rung.get(cls.current().name.lower(), fallback)

    @classmethod
    def current(cls) -> "Profile":
        """The first available of: `set`, `NOTEBOOK_PROFILE`, `set_detected`, `FULL`."""
        if "set" in _chosen:
            return _chosen["set"]
        from_env = cls.from_env()
        return _chosen.get("detected", cls.default()) if from_env is None else from_env

    @classmethod
    def set(cls, value: Any) -> "Profile":
        _chosen["set"] = cls.parse(value)
        return _chosen["set"]

    @classmethod
    def set_detected(cls, value: Any) -> "Profile":
        _chosen["detected"] = cls.parse(value)
        return _chosen["detected"]

    @classmethod
    def reset(cls) -> None:
        _chosen.clear()

    @classmethod
    def parse(cls, value: Any) -> "Profile":
        """A member from a member, its number, or its name in any case with `-`, `_` or blanks."""
        if isinstance(value, numbers.Integral):
            return cls(int(value))
        name = re.sub(r"[-\s]", "_", str(value).strip()).upper()
        if name not in cls.__members__:
            raise ValueError(f"a profile is 'fast-test' or 'full', got {value!r}")
        return cls[name]

    @classmethod
    def from_env(cls) -> "Profile | None":
        value = os.environ.get("NOTEBOOK_PROFILE", "")
        try:
            return cls.parse(value) if value.strip() else None
        except ValueError as error:
            _log.warning("NOTEBOOK_PROFILE is ignored: %s", error)
            return None

    @classmethod
    def rungs(cls) -> list["Profile"]:
        return sorted(cls)

    @classmethod
    def default(cls) -> "Profile":
        return cls.FULL

    @classmethod
    def detect(cls, hardware: Any = None) -> "Profile":
        """Every machine can run the full profile."""
        return cls.FULL

    @classmethod
    def describe(cls, rung: "Profile") -> str:
        return ""

    @classmethod
    def select(cls, *, auto: bool = False) -> "Profile":
        """Return `current()`, and in a notebook show buttons that change it."""
        from rl_mind.notebook import is_notebook

        switch = os.environ.get("NOTEBOOK_PROFILE_WIDGET", "on").strip().lower()
        is_hidden = switch in ("0", "no", "off", "false", "none", "")
        if is_notebook() and not is_hidden and not (auto and cls.from_env() is not None):
            import ipywidgets
            from IPython.display import display

            options = [(rung.name.lower().replace("_", "-"), rung) for rung in cls]
            buttons = ipywidgets.ToggleButtons(options=options, value=cls.current())
            buttons.observe(lambda change: cls.set(change["new"]), names="value")
            display(buttons)
        return cls.current()
