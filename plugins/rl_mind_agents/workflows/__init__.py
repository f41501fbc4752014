"""A workflow turns one task into one episode."""
