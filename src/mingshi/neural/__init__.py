"""Networks: trained in PyTorch, served by ONNX Runtime. `scorer`, `inputs` and `layout` need no PyTorch."""
