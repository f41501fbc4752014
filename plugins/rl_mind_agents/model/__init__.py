"""A causal language model, and the prefix tree that makes it fast on a CPU."""
