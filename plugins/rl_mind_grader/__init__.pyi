# What the package offers. Each name loads on first use, so importing it does not import torch.

from .grading import check as check
from .grading import diagnose as diagnose
from .report import Report as Report
