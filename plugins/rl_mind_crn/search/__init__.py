"""The parts of the search: environments, policy, agent, hall of fame and polishing."""
