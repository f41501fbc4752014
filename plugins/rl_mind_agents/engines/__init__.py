"""Rollout engines answer one model call; workflow engines run many episodes at once."""
