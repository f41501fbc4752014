# What the package offers. Each name loads on first use, so importing it does not import torch.

from .comparison import Comparison as Comparison
from .comparison import compare as compare
from .runs import RunSummary as RunSummary
from .sweeps import sweep as sweep
