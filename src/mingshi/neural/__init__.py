"""Networks: trained in PyTorch, served by ONNX Runtime. `scorer`, `inputs` and `layout` need no PyTorch."""

import os

# Unless it finds this when it is imported, ONNX Runtime makes a device id and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
