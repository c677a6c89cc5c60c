"""A pretrained encoder as a block of a network, and its export."""

import io
import warnings
from contextlib import ExitStack
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
import onnx
import torch
import transformers
from torch import Tensor, nn

from mingshi.compute.jit import Floats
from mingshi.errors import SettingError
from mingshi.neural.blocks.embeddings import Tensors
from mingshi.neural.blocks.graph import OPSET, Graph, check_export, read_weights
from mingshi.neural.blocks.precision import halving
from mingshi.neural.encoder import Encoder
from mingshi.neural.layout import Feed
from mingshi.neural.tokens import Tokens
from mingshi.text.packed import Packed, ranges

_SMALL_TABLE = 1024  # Rows. Tables of positions and token types gain nothing from 8 bits.


class Transformer(nn.Module):
    name: ClassVar[str] = Encoder.name

    def __init__(self, model: Any, tokens: Tokens) -> None:
        super().__init__()
        self.model, self.tokens, self.size = model, tokens, int(model.config.hidden_size)

    @classmethod
    def reopen(cls, encoder: Encoder) -> Self:
        """The encoder of a saved model, back in PyTorch."""
        config = transformers.AutoConfig.for_model(**msgspec.json.decode(encoder.config))
        transformer = cls(transformers.AutoModel.from_config(config, trust_remote_code=False), encoder.tokens)
        transformer.load_state_dict(read_weights(encoder.graph), strict=False)
        return transformer.eval()

    def feed(self, batch: Packed) -> Feed:
        tokens, places = self.tokens.windows(batch)
        lengths = np.diff(tokens.offsets)
        grid = np.full((len(lengths), lengths.max()), self.model.config.pad_token_id or 0, np.int64)
        rows = np.arange(len(lengths)) * grid.shape[1]
        cells = ranges(rows, rows + lengths)
        grid.flat[cells] = tokens.codes
        return {"tokens": grid, "shown": np.arange(grid.shape[1]) < lengths[:, None], "places": cells[places]}

    def forward(self, feed: Tensors) -> Tensor:
        """[positions, size]"""
        with halving(feed["tokens"].device):
            states: Tensor = self.model(feed["tokens"], attention_mask=feed["shown"]).last_hidden_state
        return states.flatten(0, 1).index_select(0, feed["places"]).float()

    @torch.inference_mode()
    def read(self, batch: Packed) -> Floats:
        feed = {
            name: torch.from_numpy(array).to(self.model.device) for name, array in self.feed(batch).items()
        }
        return self.eval().forward(feed).numpy(force=True)

    def check_exportable(self) -> None:
        _trace(_Unpadded(self.model).eval())

    def export(self, sample: Packed, quantise: bool) -> Encoder:
        """Checked against itself on `sample`, whose shapes are not those that it was traced with."""
        config = self.model.config.to_dict()
        config.pop("_name_or_path", None)  # It may be a folder on this machine.
        bare, (states, reaches) = _Unpadded(self.model).eval(), self._read_and_watch(sample)
        graph = Graph(bare, {"tokens": np.empty((1, 1), np.int64)}, quantise)
        for weight, reach in reaches.items():
            graph.balance(weight, reach)
        encoder = Encoder(self.tokens, _rewrite(_trace(bare), bare, graph), msgspec.json.encode(config))
        check_export(encoder.read(sample), states, quantised=True)  # Our own side may be in bfloat16.
        return encoder

    def _read_and_watch(self, sample: Packed) -> tuple[Floats, dict[Tensor, Floats]]:
        """The states, and by each linear layer's weight, the greatest size of each of its inputs."""
        reaches: dict[Tensor, Floats] = {}

        def watch(layer: Any, inputs: tuple[Tensor, ...]) -> None:
            reach = inputs[0].abs().flatten(0, -2).amax(dim=0).float().numpy(force=True)
            reaches[layer.weight] = np.maximum(reach, reaches.get(layer.weight, 0))

        with ExitStack() as hooks:
            for layer in self.model.modules():
                if isinstance(layer, nn.Linear):
                    hooks.enter_context(layer.register_forward_pre_hook(watch))
            return self.read(sample), reaches


class _Unpadded(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Any:
        return self.model(tokens).last_hidden_state


def _trace(bare: _Unpadded) -> onnx.GraphProto:
    """The graph alone. Its weights are inputs, under PyTorch's names."""
    file, attention = io.BytesIO(), bare.model.config._attn_implementation
    bare.model.set_attn_implementation("eager")
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                bare,
                (torch.full((2, 7), 5),),
                file,  # type: ignore[arg-type]
                dynamo=False,  # The other exporter freezes lengths.
                export_params=False,
                do_constant_folding=False,
                input_names=["tokens"],
                dynamic_axes={"tokens": {0: "windows", 1: "length"}},
                opset_version=OPSET,
            )
    except Exception as error:  # The exporter's errors share no narrower class.
        raise SettingError(f"this encoder cannot be exported to ONNX: {error}. Choose another.") from error
    finally:
        bare.model.set_attn_implementation(attention)
    return onnx.load_from_string(file.getvalue()).graph


def _rewrite(traced: onnx.GraphProto, bare: _Unpadded, graph: Graph) -> bytes:
    """The traced graph with its weights, and its linear layers and large tables as `Graph` writes them."""
    weights = dict(bare.named_parameters(remove_duplicate=False)) | dict(bare.named_buffers())
    transposed = {
        node.output[0]: weights[node.input[0]]
        for node in traced.node
        if node.op_type == "Transpose" and node.input[0] in weights
    }
    graph.input("tokens")
    for node in traced.node:
        (first, second), output = [*node.input, "", ""][:2], node.output[0]
        if output in transposed or output in weights:  # The tracer makes equal weights copies of one.
            continue
        if node.op_type == "MatMul" and second in transposed:
            node = onnx.helper.make_node("Identity", [graph.linear(first, transposed[second])], [output])
        elif node.op_type == "Gather" and len(weights.get(first, ())) > _SMALL_TABLE:
            node = onnx.helper.make_node("Identity", [graph.look_up(weights[first], second)], [output])
        for name in filter(weights.__contains__, node.input):
            graph.constant(name, weights[name].numpy(force=True))
        graph.adopt(node)
    return graph.finish(traced.output[0].name, rank=3)
