"""CRF++ 0.59's model files. Its tokens are bytes, held here as Latin-1 strings."""
