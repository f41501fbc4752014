"""Small environments, each made to show one way in which an algorithm fails."""
