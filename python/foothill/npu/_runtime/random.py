"""The default generator of each npu, whose state is apart from the CPU's."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from foothill.npu._device import Device, native, npu_device
from foothill.npu._settings import settings

__all__ = [
    "default_generators",
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


def _generator(device: Device = None) -> torch.Generator:
    generator: torch.Generator = native.default_generator(npu_device(device))
    return generator


class _Generators(Sequence[torch.Generator]):
    """One for each device, however many the last `install` asked for."""

    def __len__(self) -> int:
        return settings.devices

    def __getitem__(self, index: Any) -> Any:
        return tuple(map(_generator, range(len(self))))[index]


default_generators = _Generators()


def manual_seed(seed: int) -> None:
    _generator().manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    for generator in default_generators:
        generator.manual_seed(int(seed))


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(_generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()


def get_rng_state(device: Device = "npu") -> torch.Tensor:
    return _generator(device).get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [generator.get_state() for generator in default_generators]


def set_rng_state(new_state: torch.Tensor, device: Device = "npu") -> None:
    _generator(device).set_state(new_state)


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
