"""Cases and known mistakes for the functions that the algorithms train with."""
