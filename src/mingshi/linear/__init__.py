"""Linear models: feature templates, the HMM, and the CRF with its trainer."""
