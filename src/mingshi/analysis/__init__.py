"""How good a model is, where it fails, and what to label next."""
