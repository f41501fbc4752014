"""Cases and known mistakes for the statistics, and an agent with bugs to find."""
