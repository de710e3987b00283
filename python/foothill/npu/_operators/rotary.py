"""torch_npu's rotary position embeddings."""

import functools
from typing import Any

import torch
from torch import Tensor

import foothill
from foothill.npu._operators.formulas import formula, refuse_second_order
from foothill.npu._operators.gradient import refuse_any_backward
from foothill.npu._operators.translation import choose, lacking, on_chip, operator, refusal
from foothill.npu._settings import settings

_MODES: dict[str, Any] = {"half": "half", "interleave": "interleave"}
_MROPE_MODES: dict[str, Any] = _MODES | {"interleaved": "interleave"}  # as its manual spells it
_TABLE_NAMES = {"x": "self", "cos": "r1", "sin": "r2"}


def _mode_of_rotary_mul(name: str, rotary_mode: str) -> Any:
    if rotary_mode in _MODES:
        return rotary_mode
    if settings.soc == "ascend950" and rotary_mode in ("quarter", "interleave-half"):
        raise lacking(f"rotary_mode={rotary_mode}")
    # Callers match torch_npu's words.
    words = f"The rotary_mode of {name} should be half or interleave, but got {rotary_mode}"
    raise RuntimeError(f"{name}: {words}")


def _tables_for(self: Tensor, r1: Tensor, r2: Tensor) -> tuple[Tensor, Tensor]:
    """Refuses what a chip refuses of npu_rotary_mul, and casts the tables as torch_npu does."""
    if self.ndim not in (3, 4):
        raise refusal("self", f"must have rank 3 or 4, got {self.shape}")
    if settings.soc != "ascend950" and self.shape[-1] >= 896:
        raise refusal("self", f"must have below 896 columns on {settings.soc}, got {self.shape}")
    if r1.shape[-1:] != self.shape[-1:]:
        raise refusal("r1", f"must have the {self.shape[-1]} columns of self, got {r1.shape}")
    if r1.dtype == r2.dtype == self.dtype:
        return r1, r2
    return r1.to(self.dtype), r2.to(self.dtype)


def _rotary_mul_gradients(
    grad: Tensor, self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str, rotate: None
) -> tuple[Tensor, ...]:
    if r1.requires_grad or r2.requires_grad:
        return tuple(torch.ops.npu.npu_rotary_mul_backward(grad, self, r1, r2, rotary_mode))
    # This skips the tables' sums. A transposed rotation has each pair's sines swapped and negated.
    sizes, axis = ((2, -1), -2) if rotary_mode == "half" else ((-1, 2), -1)
    transposed = -torch.unflatten(r2, -1, sizes).flip(axis).flatten(-2)
    return (torch.ops.npu.npu_rotary_mul(grad, r1, transposed, rotary_mode),)


@operator(
    """npu::npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half',
    Tensor? rotate=None) -> Tensor""",
    names=_TABLE_NAMES,
    gradient=formula(_rotary_mul_gradients),
)
def rotary_mul(self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str) -> Tensor:
    mode = _mode_of_rotary_mul("npu_rotary_mul", rotary_mode)
    return on_chip(foothill.rotary_mul)(self, *_tables_for(self, r1, r2), mode=mode)


@operator(
    """npu::npu_rotary_mul_backward(Tensor grad, Tensor self, Tensor r1, Tensor r2,
    str rotary_mode='half') -> (Tensor, Tensor, Tensor)""",
    names=_TABLE_NAMES,
    gradient=refuse_second_order,
)
def rotary_mul_backward(
    grad: Tensor, self: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str
) -> tuple[Tensor | None, ...]:
    mode = _mode_of_rotary_mul("npu_rotary_mul_backward", rotary_mode)
    cos, sin = _tables_for(self, r1, r2)
    return on_chip(foothill.rotary_mul_backward)(grad.to(self.dtype), cos, sin, self, mode=mode)


def _check_query_and_key(query: Tensor, key: Tensor, cos: Tensor, layout: str) -> None:
    is_950 = settings.soc == "ascend950"
    layouts = ["BSND", "TND", *(["SBND", "BNSD"] if is_950 else [])]
    if layout not in layouts:
        raise refusal("layout", f"must be one of {layouts} on {settings.soc}, got {layout!r}")
    for name, tensor in dict(query=query, key=key, cos=cos).items():
        if tensor.ndim != len(layout):
            raise refusal(name, f"must have rank {len(layout)} for {layout}, got {tensor.shape}")
        if tensor.dtype != query.dtype:
            raise refusal(name, f"must be {query.dtype} as query is, got {tensor.dtype}")
        if not is_950 and tensor.numel() == 0:
            raise refusal(name, f"must not be empty on {settings.soc}, got {tensor.shape}")
    for axis, size, of_key, of_cos in zip(layout, query.shape, key.shape, cos.shape, strict=True):
        if axis != "N" and of_key != size:
            raise refusal("key", f"must differ from {query.shape} only in N, got {key.shape}")
        may_be_less = is_950 and (axis == "D" or (axis == "B" and of_cos == 1))
        if of_cos != (1 if axis == "N" else size) and not may_be_less:
            raise refusal("cos", f"must be shaped as one head of {query.shape}, got {cos.shape}")
    if not (query.shape[-1] <= 1024 if is_950 else query.shape[-1] in (64, 128)):
        sizes = "at most 1024" if is_950 else "64 or 128"
        raise refusal("query", f"must have {sizes} columns on {settings.soc}, got {query.shape}")


def _check_memory(written: dict[str, Tensor], read: dict[str, Tensor]) -> None:
    from foothill._torch import memory  # which defines operators, and so waits until it is needed

    for name, tensor in written.items():
        if memory.overlaps_itself(tensor):
            raise refusal(name, "must not repeat elements, as it is written in place")
    if clash := memory.find_clash(written, read):
        raise refusal(clash[0], f"must not share memory with {clash[1]}")


_APPLY = "npu_apply_rotary_pos_emb"
_APPLY_OPTIONS = "Tensor cos, Tensor sin, str layout='BSND', str rotary_mode='half'"


@operator(
    f"foothill_npu::{_APPLY}(Tensor(a!) query, Tensor(b!) key, {_APPLY_OPTIONS}) -> ()",
    names={"x": "query"},
    gradient=refuse_any_backward,
)
def apply_rotary_pos_emb(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, layout: str, rotary_mode: str
) -> None:
    if settings.soc == "ascend950" and rotary_mode == "quarter":
        raise lacking("rotary_mode=quarter")
    modes = _MODES if settings.soc == "ascend950" else {"half": "half"}
    mode: Any = choose("rotary_mode", rotary_mode, modes)
    # These cover all that the call for the key could refuse, once the query has been written.
    _check_query_and_key(query, key, cos, "BSND" if layout == "BSH" else layout)
    _check_memory(dict(query=query, key=key), dict(cos=cos, sin=sin))
    for x in query, key:
        on_chip(foothill.rotary_mul)(x, cos, sin, mode=mode, out=x)


@functools.cache
def _define_apply_rotary_pos_emb() -> torch.library.Library:
    """torch_npu's schema does not say that the query and the key are overwritten.

    So the operator is a composite of one that does, which autograd, tracers and graphs then see.
    """

    def composite(query: Tensor, key: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
        getattr(torch.ops.foothill_npu, _APPLY)(query, key, *others)
        return query, key

    library = torch.library.Library("npu", "FRAGMENT")
    if not torch._C._jit_get_schemas_for_operator(f"npu::{_APPLY}"):
        library.define(f"{_APPLY}(Tensor query, Tensor key, {_APPLY_OPTIONS}) -> (Tensor, Tensor)")
    library.impl(_APPLY, composite, "CompositeImplicitAutograd", allow_override=True)
    return library


def register() -> dict[str, object]:
    """Returns what the torch_npu module has of this one, besides the translations."""
    _define_apply_rotary_pos_emb()
    return {_APPLY: getattr(torch.ops.npu, _APPLY)}


@operator(
    """npu::npu_mrope(Tensor positions, Tensor query, Tensor key, Tensor cos_sin_cache,
    int head_size, *, int[]? mrope_section=None, str? rotary_mode='half',
    str? cache_mode='default') -> (Tensor, Tensor)""",
    names={"sections": "mrope_section"},
    gradient=refuse_any_backward,
)
def mrope(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    cos_sin_cache: Tensor,
    head_size: int,
    mrope_section: list[int] | None,
    rotary_mode: str | None,
    cache_mode: str | None,
) -> tuple[Tensor, Tensor]:
    mode = choose("rotary_mode", rotary_mode or "half", _MROPE_MODES)
    if cache_mode not in (None, "default", "interleave"):
        raise refusal("cache_mode", f"only support default or interleave, got {cache_mode!r}")
    sections = mrope_section if mrope_section and any(mrope_section) else None
    if sections is not None and len(sections) not in (3, 4):
        raise refusal("mrope_section", f"must have 3 or 4 entries, got {sections}")
    for name, tensor in dict(query=query, key=key, cos_sin_cache=cos_sin_cache).items():
        if tensor.ndim != 2:
            raise refusal(name, f"must have rank 2, got {tensor.shape}")
        if tensor.dtype != query.dtype:
            raise refusal(name, f"must be {query.dtype} as query is, got {tensor.dtype}")
    step = 16 if query.dtype == torch.float32 else 32
    if head_size % step != 0:
        raise refusal("head_size", f"must be a multiple of {step}, got {head_size}")
    if cos_sin_cache.shape[1] % step != 0:
        reason = f"must have a multiple of {step} columns, got {cos_sin_cache.shape}"
        raise refusal("cos_sin_cache", reason)
    return on_chip(foothill.rotary_embedding)(
        query,
        key,
        positions,
        cos_sin_cache,
        head_size=head_size,
        mode=mode,
        sections=sections,
        interleave_sections=cache_mode == "interleave",
    )


@operator(
    """atb::_npu_rotary_embedding(Tensor positions, Tensor(a!) query, Tensor(b!) key,
    int head_size, Tensor cos_sin_cache, bool is_neox_style) -> ()""",
    gradient=refuse_any_backward,
)
def rotary_embedding(
    positions: Tensor,
    query: Tensor,
    key: Tensor,
    head_size: int,
    cos_sin_cache: Tensor,
    is_neox_style: bool,
) -> None:
    on_chip(foothill.rotary_embedding)(
        query,
        key,
        positions if positions.ndim == 1 else positions.flatten(),
        cos_sin_cache,
        head_size=head_size,
        mode="half" if is_neox_style else "interleave",
        out=(query, key),
    )
