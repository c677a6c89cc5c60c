"""The networks: their settings, and one run of each. Settings load without PyTorch."""
