"""Libraries that Ascend users have, on tiny models. Run them with `make test-clients`."""

import os

import foothill.npu

os.environ |= {
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}
NPU = dict(devices=2, memory="512MiB", strict=True)
foothill.npu.install(**NPU, poison=True)
