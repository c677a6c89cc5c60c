"""The parts of a network in PyTorch. Each writes its own share of the ONNX graph."""
