"""From episodes to a gradient: groups, advantages, token rows and the loss."""
