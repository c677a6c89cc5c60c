"""Training in bfloat16, on the devices where that is faster."""

from functools import cache

import torch


@cache
def has_bfloat16(device_type: str = "cpu") -> bool:
    """Whether the device multiplies bfloat16 in hardware. Emulation would be slower than float32."""
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def halving(device: torch.device, wanted: bool = True) -> torch.autocast:
    enabled = wanted and has_bfloat16(device.type)
    return torch.autocast(device.type, torch.bfloat16 if enabled else None, enabled)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
