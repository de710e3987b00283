"""torch_npu's filter of logits for top-k and top-p sampling."""

import foothill
from foothill.npu._operators.translation import renamed

renamed(
    "npu::npu_top_k_top_p(Tensor logits, Tensor? p=None, Tensor? k=None) -> Tensor",
    foothill.top_k_top_p,
)
