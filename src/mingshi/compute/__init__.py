"""How we use the CPU: compiled kernels, explicit vectors and threads."""
