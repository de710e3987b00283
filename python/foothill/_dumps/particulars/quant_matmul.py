"""quant_matmul with the scale and the offset that torch_npu hands to a chip."""

from collections.abc import Iterator

import numpy as np

from foothill._dumps.call import Call, Tensors

_TOP_19_BITS = np.uint32(0xFFFFE000)
_OFFSET_SHIFT = 37  # An encoded scale has a signed offset in the 9 bits from here.


def chip_variants(call: Call, dump: Tensors, expected: Tensors) -> Iterator[tuple[str, Tensors]]:
    """Without a pertoken_scale, both pass through the encoding of npu_trans_quant_param."""
    scale, offset, dtype = call.arguments["scale"], call.arguments["offset"], expected["y"].dtype
    if call.arguments["pertoken_scale"] is not None or dtype == np.int32:
        return
    changes = {}
    if scale.dtype == np.float32:
        scale = (scale.view(np.uint32) & _TOP_19_BITS).view(np.float32)
        changes["keeps the top 19 bits of scale"] = {"scale": scale}
    if offset is not None:
        changes["rounds offset to an integer"] = {"offset": np.rint(offset).clip(-256, 255)}
    elif scale.dtype == np.int64 and dtype == np.int8:
        offset = (((scale >> _OFFSET_SHIFT) & 0x1FF) ^ 0x100) - 0x100
        changes["adds the offset in the int64 scale"] = {"offset": offset.astype(np.float32)}
    if changes:
        arguments = {name: value for each in changes.values() for name, value in each.items()}
        yield " and ".join(changes), call.changed(**arguments).run()
