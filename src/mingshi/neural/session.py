"""Running an ONNX graph."""

from collections.abc import Callable

import onnxruntime

from mingshi import archive
from mingshi.compute.jit import Floats
from mingshi.neural.layout import Feed

onnxruntime.disable_telemetry_events()  # In case the caller imported it before this package.


def open_session(graph: bytes) -> Callable[[Feed], Floats]:
    """A function from a feed to the graph's output. Threads may call it at once."""
    # A tensor names an outside file under this key, and ONNX Runtime would read that file.
    archive.require(b"location" not in graph, "network: it refers to another file")
    options = onnxruntime.SessionOptions()
    # The tagger has its own threads. A pool here would not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        session = onnxruntime.InferenceSession(
            graph,
            options,
            ["CPUExecutionProvider"],
            enable_fallback=False,
            disabled_optimizers=["SkipLayerNormFusion"],  # Its kernel takes eight times as long as the parts.
        )
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise ValueError(f"bad network: {error}") from error
    names = [given.name for given in session.get_inputs()]
    return lambda feed: session.run(None, {name: feed[name] for name in names})[0]
