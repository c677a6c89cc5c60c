"""The commands. Each declares its options and calls the library, which it imports only when it runs."""
