"""Design of chemical reaction networks: an agent adds reactions until a network does a job."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # see __init__.pyi
