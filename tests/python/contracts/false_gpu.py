"""Makes `OnGpu` tensors claim to be on a GPU. Import it before Foothill meets its first tensor."""

import ctypes
from ctypes import c_char_p, c_int, c_int32, c_void_p, py_object

import torch

DL_CUDA = 2
NAME = b"dlpack_exchange_api"


class OnGpu(torch.Tensor):
    index = 0


def on_gpu(tensor, index=0):
    tensor = tensor.as_subclass(OnGpu)
    tensor.index = index
    return tensor


class TensorHead(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("device_type", c_int32), ("device_id", c_int32))


View = ctypes.PYFUNCTYPE(c_int, py_object, ctypes.POINTER(TensorHead))
CurrentStream = ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, c_void_p)


class Exchange(ctypes.Structure):
    """DLPackExchangeAPI."""

    _fields_ = (("others", c_void_p * 5), ("view", View), ("current_stream", CurrentStream))


def capsule_function(name, *signature):
    return ctypes.PYFUNCTYPE(*signature)((f"PyCapsule_{name}", ctypes.pythonapi))


real = capsule_function("GetPointer", ctypes.POINTER(Exchange), py_object, c_char_p)(
    torch.Tensor.__dlpack_c_exchange_api__, NAME
).contents


def view(tensor, described):
    status = real.view(tensor, described)
    if isinstance(tensor, OnGpu):
        described.contents.device_type, described.contents.device_id = DL_CUDA, tensor.index
    return status


false = Exchange(real.others, View(view), CurrentStream(lambda *_: 0))
torch.Tensor.__dlpack_c_exchange_api__ = capsule_function(
    "New", py_object, c_void_p, c_char_p, c_void_p
)(ctypes.addressof(false), NAME, None)
