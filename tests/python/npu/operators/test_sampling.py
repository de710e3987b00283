import torch

from support import F32, cases

from ..helpers import assert_equal, run, signed

LOGITS, P, K = signed((3, 200), F32), torch.tensor([0.9, 0.3, 1]), torch.tensor([5, 200, 40]).int()

CALLS = {"npu_top_k_top_p": dict(logits=LOGITS, p=P, k=K)}
REFUSED = [
    ("npu_top_k_top_p", "p must", dict(logits=LOGITS.half())),
    ("npu_top_k_top_p", "p must", dict(p=P + 1)),
    ("npu_top_k_top_p", "k must", dict(k=K.long())),
    ("npu_top_k_top_p", "k must", dict(k=K - 5)),
    ("npu_top_k_top_p", "logits", dict(logits=LOGITS[0])),
]


@cases("p, k", [(P, K), (P, None), (None, K)])
def test_it_masks_as_a_sort_does(p, k):
    ascending, order = LOGITS.sort(stable=True)
    if k is not None:
        ascending[ascending < ascending.gather(1, 200 - k[:, None].long())] = -torch.inf
    if p is not None:
        ascending[ascending.softmax(-1).cumsum(-1) <= 1 - p[:, None]] = -torch.inf
    assert_equal(run("npu_top_k_top_p", LOGITS, p, k), LOGITS.scatter(1, order, ascending))
