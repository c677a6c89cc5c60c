"""Teaching one model with another."""
