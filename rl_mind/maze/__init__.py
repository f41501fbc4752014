"""The model and the pictures behind `rl_mind.mazemdp_env`."""
