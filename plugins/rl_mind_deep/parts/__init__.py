"""What the algorithms share and the papers leave out: networks, optimisers, set-up."""
