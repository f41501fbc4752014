"""Numba versions of gymnasium environments: the whole batch in one call."""
