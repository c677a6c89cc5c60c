"""The input formats. Each cuts a file into chunks, which workers then parse side by side."""
