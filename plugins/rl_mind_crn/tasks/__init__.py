"""What a network should do, and the loss that says how far it is from doing it."""
