"""A conformance kit for plugins, to run from pytest, and the probes that it uses."""

from typing import TYPE_CHECKING

from rl_mind.lazy import lazy_exports

if TYPE_CHECKING:
    from rl_mind.testing.conformance import AlgorithmConformance, EnvironmentConformance
    from rl_mind.testing.preview import try_plugin
    from rl_mind.testing.probes import ProbeResult, probe_names, run_probe

__all__ = [
    "AlgorithmConformance",
    "EnvironmentConformance",
    "ProbeResult",
    "probe_names",
    "run_probe",
    "try_plugin",
]

__getattr__ = lazy_exports(
    __name__,
    {
        "conformance": "AlgorithmConformance EnvironmentConformance",
        "preview": "try_plugin",
        "probes": "ProbeResult probe_names run_probe",
    },
)
