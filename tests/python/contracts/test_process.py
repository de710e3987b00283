"""Foothill as a guest in a process: imports, settings, threads, forks and memory."""

import pytest

import foothill
from support import cases
from support.process import python


def test_import_is_light():
    assert python("import sys; print({'torch', 'onnxruntime'} & set(sys.modules))") == "set()"


@cases("name", foothill.available_isas())
def test_the_instruction_set_can_be_capped(name):
    assert python("print(foothill.get_isa())", FOOTHILL_ISA=name) == name


def test_the_best_instruction_set_is_the_default():
    assert python("print(foothill.get_isa())") == foothill.available_isas()[-1]


def test_threads_follow_the_variable_or_else_the_affinity():
    assert python("print(foothill.get_num_threads())", FOOTHILL_NUM_THREADS="5") == "5"
    pinned = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(foothill.get_num_threads())
    """
    assert python(pinned) == "1"


@cases(
    ("name", "value"),
    [("FOOTHILL_ISA", "sse"), ("FOOTHILL_NUM_THREADS", "0"), ("FOOTHILL_NUM_THREADS", "2x")],
)
def test_a_bad_variable_is_named(name, value):
    printed = python("foothill.foreach_expm1([np.ones(1, 'f')])", **{name: value})
    assert f"ValueError: foothill: {name} must be" in printed


@cases("n", [0, -1, 1025, 2**70, 1.5, None])
def test_a_bad_thread_count_is_refused(n):
    with pytest.raises((ValueError, TypeError), match="set_num_threads: n must"):
        foothill.set_num_threads(n)


def test_a_forked_child_gets_threads_of_its_own():
    code = """
        import os, warnings
        warnings.simplefilter("ignore")
        x = np.random.default_rng(0).standard_normal((512, 4096)).astype(np.float16)
        want = foothill.dynamic_quant(x)[0]
        if os.fork() == 0:
            same = np.array_equal(foothill.dynamic_quant(x)[0], want)
            print(same, len(os.listdir("/proc/self/task")), flush=True)
            os._exit(0)
        os.wait()
    """
    assert python(code, FOOTHILL_NUM_THREADS="2") == "True 2"


@cases(
    "call",
    [
        "foothill.dynamic_quant(x)",
        "foothill.pack_weight(x.view(np.int8))",
        "foothill.dynamic_quant(x[:1], is_symmetrical=Slow())",
        "foothill.explain('dynamic_quant', x=x, is_symmetrical=Slow())",
        "foothill.foreach_expm1([np.ma.array(x[0])])",
    ],
)
def test_python_can_exit_while_a_daemon_thread_is_in_an_operator(call):
    code = f"""
        import sys, threading, time, warnings

        class Slow:
            def __index__(self):
                time.sleep(0.001)
                return 1

        class Lingering:  # keeps the interpreter finalizing until the thread has woken
            def __del__(self, sleep=time.sleep):
                sleep(0.1)

        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: time.sleep(0.001)
        sys.modules["lingering"] = Lingering()
        x, started = np.ones((512, 4096), np.float16), threading.Event()

        def work():
            while True:
                {call}
                started.set()

        threading.Thread(target=work, daemon=True).start()
        started.wait()
    """
    assert python(code) == ""


def test_idle_threads_sleep():
    code = """
        import time
        foothill.dynamic_quant(np.ones((512, 4096), np.float16))
        time.sleep(0.3)
        before = time.process_time()
        time.sleep(0.5)
        print(time.process_time() - before < 0.1)
    """
    assert python(code, FOOTHILL_NUM_THREADS="4", OPENBLAS_NUM_THREADS="1") == "True"


@cases(
    "call",
    [
        "dynamic_quant(x.T, out=(y, s, None))",
        "dynamic_quant(x, quant_mode='perchannel', out=(y, s, None))",
        "dynamic_quant(x.reshape(1, -1), out=(y.reshape(1, -1), s[:1], None))",
        "dequant_swiglu_quant(x.T, quant_mode='dynamic', out=(y[:, :2048], s))",
        "quant_matmul(y, y[:, :64], out=x.view(np.int32)[:, :64])",
        "foreach_expm1([x.T], out=[x.T])",
    ],
)
def test_scratch_memory_is_a_few_rows(call):
    code = f"""
        import re
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        x, y, s = np.ones((4096, 4096), "f2"), np.ones((4096, 4096), "i1"), np.ones(4096, "f4")
        before = peak()
        foothill.{call}
        print(peak() - before)
    """
    assert int(python(code, FOOTHILL_NUM_THREADS="2")) < 4096  # KiB, beside 32 MiB of x


@pytest.mark.skipif(not foothill.built_with_cuda(), reason="built without CUDA")
def test_cuda_tensors_without_a_device_get_errors_and_the_cpu_still_works():
    code = """
        import torch
        from contracts.false_gpu import on_gpu

        x, factors = torch.ones(2, 8).half(), torch.ones(8).half()
        for call in [
            lambda: foothill.dynamic_quant(on_gpu(x), smooth_scales=factors),
            lambda: foothill.dynamic_quant(on_gpu(x), smooth_scales=on_gpu(factors, 1)),
            lambda: foothill.dynamic_quant(x.numpy(), smooth_scales=on_gpu(factors)),
            lambda: foothill.foreach_expm1([on_gpu(x)], out=[x.clone()]),
            lambda: foothill.dynamic_quant(on_gpu(x)),
            lambda: foothill.pack_weight(on_gpu(x.char())),
        ]:
            try:
                call()
            except (ValueError, RuntimeError) as error:
                print(type(error).__name__, *str(error).split(": ")[:2])
        print(foothill.dynamic_quant(x)[0].max().item())
    """
    printed = python(code, CUDA_VISIBLE_DEVICES="")
    *refusals, first_failure, second_failure, result = printed.splitlines()
    assert refusals == [
        "ArgumentValueError dynamic_quant smooth_scales must be on cuda:0 as x is, got cpu",
        "ArgumentValueError dynamic_quant smooth_scales must be on cuda:0 as x is, got cuda:1",
        "ArgumentValueError dynamic_quant smooth_scales must be on cpu as x is, got cuda:0",
        "ArgumentValueError foreach_expm1 out must be on cuda:0 as x is, got cpu",
    ]
    assert first_failure == second_failure
    assert first_failure.startswith("RuntimeError CUDA failed to find a device")
    assert result == "127"
