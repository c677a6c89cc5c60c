"""Networks: trained in PyTorch, served by ONNX Runtime. Only `blocks` and `learning` need PyTorch."""

import os

# Unless it finds this when it is imported, ONNX Runtime makes a device id and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# PyTorch's idle threads spin for milliseconds. Beside another busy process, that slows training manyfold.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
