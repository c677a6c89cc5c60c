"""Training networks and their vectors."""
