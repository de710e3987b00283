"""torch_npu's attention for training, and its gradient."""

import itertools
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators import attention_schemas as schemas
from foothill.npu._operators.attention_layouts import result_shape, running_totals, view_heads
from foothill.npu._operators.attention_masks import visibility
from foothill.npu._operators.translation import choose, on_chip, operator, refusal

_LAYOUTS = {name: name for name in ("BSH", "SBH", "BSND", "BNSD", "TND")}
_NAMES = {
    "cu_seqlens_q": "actual_seq_qlen",
    "cu_seqlens_k": "actual_seq_kvlen",
    "hide_mask": "atten_mask",
}
_REPEATS = 8  # A chip writes each statistic this many times, to fill 32 bytes.


class _Problem:
    """What the operator and its gradient make of the arguments that they share."""

    def __init__(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        head_num: int,
        input_layout: str,
        atten_mask: Tensor | None,
        scale: float,
        pre_tockens: int,
        next_tockens: int,
        actual_seq_qlen: list[int] | None,
        actual_seq_kvlen: list[int] | None,
        sparse_mode: int,
        softmax_layout: str,
        # A chip ignores the first of these. The others concern its precision and its dropout.
        padding_mask: Tensor | None,
        inner_precise: int,
        gen_mask_parallel: bool,
        sync: bool,
        seed: int,
        offset: int,
    ) -> None:
        self.layout = choose("input_layout", input_layout.upper(), _LAYOUTS)
        if head_num <= 0:
            raise refusal("head_num", f"must be positive, got {head_num}")
        self.heads = head_num
        self.query = view_heads("query", query, self.layout, head_num)
        size = self.query.shape[-1]
        if not 0 < size <= 768:
            raise refusal("query", f"must have a head size from 1 to 768, got {size}")
        self.key_heads = key.shape[-1] // size if self.layout.endswith("H") and key.ndim else None
        self.key, self.value = self.view_keys("key", key), self.view_keys("value", value)
        if key.dtype != query.dtype:
            raise refusal("key", f"must be {query.dtype}, as query is, got {key.dtype}")
        if atten_mask is not None and atten_mask.dtype not in (torch.bool, torch.uint8):
            raise refusal("atten_mask", f"must be bool or uint8, got {atten_mask.dtype}")

        mode = 0 if atten_mask is None else sparse_mode
        self.options = visibility(mode, atten_mask, pre_tockens, next_tockens, self.query, self.key)
        self.options.update(scale=scale, split_lse=True)
        # With a T the statistics are [rows, heads], or else a [heads, rows] block per sequence.
        self.blocks: list[int] | None = None
        by_token = choose("softmax_layout", softmax_layout, {"": False, "TND": True})
        if self.layout == "TND":
            lengths = self._pack(actual_seq_qlen or [], actual_seq_kvlen or [])
            self.blocks = None if by_token else lengths
        elif by_token:
            raise refusal("softmax_layout", f"must be empty for the layout {self.layout}")

    def _pack(self, queries: list[int], keys: list[int]) -> list[int]:
        """Takes the cumulative sums, and returns the rows of each sequence and then the rest."""
        if len(keys) != len(queries):
            raise refusal("actual_seq_kvlen", f"must have {len(queries)} entries, got {len(keys)}")
        count = len(queries)
        while count > 1 and queries[count - 1] == keys[count - 1] == 0:  # Zeros end the lists.
            count -= 1
        self.options.update(
            cu_seqlens_q=running_totals("actual_seq_qlen", queries[:count], self.query),
            cu_seqlens_k=running_totals("actual_seq_kvlen", keys[:count], self.query),
        )
        rows = self.query.shape[0]
        lengths = [b - a for a, b in itertools.pairwise([0, *queries[:count], rows])]
        if any(length < 0 for length in lengths):
            raise refusal("actual_seq_qlen", f"must rise to at most {rows} rows, got {queries}")
        return lengths

    def view_queries(self, name: str, tensor: Tensor) -> Tensor:
        return view_heads(name, tensor, self.layout, self.heads)

    def view_keys(self, name: str, tensor: Tensor) -> Tensor:
        return view_heads(name, tensor, self.layout, self.key_heads)

    def shape_in(self, layout: str) -> list[int]:
        return result_shape(layout, self.query, self.value)

    def statistic_shape(self) -> list[int]:
        return [*self.shape_in("TN" if self.layout == "TND" else "BNS"), _REPEATS]

    def to_chip(self, statistic: Tensor) -> Tensor:
        """Lays out m or z, which Foothill gives as [B, heads, S] or [heads, T], as a chip does."""
        if self.blocks is not None:
            statistic = torch.cat([block.flatten() for block in statistic.split(self.blocks, 1)])
        elif self.layout == "TND":
            statistic = statistic.T
        repeated = statistic[..., None].expand(*statistic.shape, _REPEATS)
        return repeated.contiguous().view(self.statistic_shape())

    def from_chip(self, name: str, statistic: Tensor | None) -> Tensor:
        shape = self.statistic_shape()
        if statistic is None or list(statistic.shape) != shape or statistic.dtype != torch.float32:
            raise refusal(name, f"must be float32 {shape}, as npu_fusion_attention returns it")
        once = statistic[..., 0]
        if self.blocks is None:
            return once.T if self.layout == "TND" else once
        blocks = zip(once.split(self.blocks), self.blocks, strict=True)
        return torch.cat([block.reshape(self.heads, rows) for block, rows in blocks], 1)


def _differentiate(qualified: str, library: torch.library.Library) -> None:
    names = [each.name for each in torch.ops.npu.npu_fusion_attention.default._schema.arguments]

    def save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        given = dict(zip(names, inputs, strict=True))
        tensors = [given.pop(name) for name in ("query", "key", "value", "atten_mask")]
        ctx.save_for_backward(*tensors, *output[:3])
        ctx.mark_non_differentiable(*output[1:4])
        del given["dropout_mask"], given["padding_mask"]
        given["scale_value"] = given.pop("scale")
        ctx.others = given

    def backward(ctx: Any, dy: Tensor, *other_grads: Any) -> tuple[Tensor | None, ...]:
        query, key, value, mask, y, m, z = ctx.saved_tensors
        saved = dict(atten_mask=mask, attention_in=y, softmax_max=m, softmax_sum=z)
        grads = torch.ops.npu.npu_fusion_attention_grad(
            query, key, value, dy, **saved, **ctx.others
        )
        return *grads[:3], *(None for _ in ctx.needs_input_grad[3:])

    torch.library.register_autograd(qualified, backward, setup_context=save, lib=library)


@operator(
    f"""npu::npu_fusion_attention({schemas.FUSION})
    -> (Tensor, Tensor, Tensor, Tensor, int, int, int)""",
    names=_NAMES,
    like=_Problem,
    gradient=_differentiate,
)
def fusion_attention(**arguments: Any) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    """Returns the result, m, z, an empty tensor, and three numbers that only dropout uses."""
    problem = _Problem(**arguments)
    query = problem.query
    y = query.new_empty(problem.shape_in(problem.layout))
    rows = problem.shape_in("NT" if problem.layout == "TND" else "BNS")
    statistics = query.new_empty((*rows, 2), dtype=torch.float32)
    out = problem.view_queries("out", y), statistics
    on_chip(foothill.attention)(query, problem.key, problem.value, **problem.options, out=out)
    m, z = map(problem.to_chip, statistics.unbind(-1))
    return y, m, z, y.new_empty(0), 0, 0, 0


@operator(
    f"""npu::npu_fusion_attention_grad({schemas.FUSION_GRAD})
    -> (Tensor, Tensor, Tensor, Tensor, Tensor)""",
    names=_NAMES | {"y": "attention_in"},
    spelling={"scale": "scale_value"},
    like=_Problem,
)
def fusion_attention_grad(
    dy: Tensor,
    softmax_max: Tensor | None,
    softmax_sum: Tensor | None,
    attention_in: Tensor | None,
    softmax_in: Tensor | None,  # This and the next are unused.
    numels: int,
    **shared: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """Returns the gradients of query, key and value, and empty ones for pse and sink."""
    problem = _Problem(**shared)
    if attention_in is None:
        raise refusal("attention_in", "must be the result of npu_fusion_attention")
    m, z = (
        problem.from_chip("softmax_max", softmax_max),
        problem.from_chip("softmax_sum", softmax_sum),
    )
    dq, dk, dv = (shared[name].new_empty(shared[name].shape) for name in ("query", "key", "value"))
    on_chip(foothill.attention_backward)(
        problem.query,
        problem.key,
        problem.value,
        problem.view_queries("attention_in", attention_in),
        torch.stack([m, z], -1),
        problem.view_queries("dy", dy),
        **problem.options,
        out=(
            problem.view_queries("dq", dq),
            problem.view_keys("dk", dk),
            problem.view_keys("dv", dv),
        ),
    )
    return dq, dk, dv, dq.new_empty(0), dq.new_empty(0)
