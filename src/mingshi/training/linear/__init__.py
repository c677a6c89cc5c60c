"""The HMM and the CRFs: their settings, and one run of each."""
