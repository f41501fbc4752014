# What the package offers. Each name loads on first use, so importing it does not import torch.

from .conformance import AlgorithmConformance as AlgorithmConformance
from .conformance import EnvironmentConformance as EnvironmentConformance
from .preview import try_plugin as try_plugin
from .probes import ProbeResult as ProbeResult
from .probes import probe_names as probe_names
from .probes import run_probe as run_probe
