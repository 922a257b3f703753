"""Bad input, a full card, a fork and a missing GPU."""

import ctypes
import doctest
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import interwarp
from interwarp import _native

ROWS = np.arange(3)


@pytest.mark.parametrize(
    ("kind", "start", "call"),
    [
        (TypeError, "ar: its type is list", lambda: interwarp.unique([1, 2])),
        (TypeError, "ar: .*Arrow column", lambda: interwarp.unique(np.array(["a"]))),
        (TypeError, "ar: its elements", lambda: interwarp.unique(np.array([1j]))),
        (TypeError, "ar: it is a table", lambda: interwarp.unique(pa.table({"a": [1]}))),
        (TypeError, "ar: .*List", lambda: interwarp.unique(pa.array([[1]]))),
        (TypeError, r"ar\[1\]: its type is NoneType", lambda: interwarp.unique((ROWS, None))),
        (ValueError, "ar: it has 0 columns", lambda: interwarp.unique(())),
        (ValueError, r"ar: it has the shape \(2,\)", lambda: interwarp.unique((ROWS, ROWS[1:]))),
        (TypeError, "ar: it has masked", lambda: interwarp.unique(np.ma.array([1], mask=[1]))),
        (TypeError, "ar: .*extension", lambda: interwarp.unique(pa.array([bytes(16)], pa.uuid()))),
        (ValueError, "axis is 1", lambda: interwarp.unique(ROWS, axis=1)),
        (ValueError, "device is 'cpu'", lambda: interwarp.unique(ROWS, device="cpu")),
        (TypeError, "element and test_.*i64.*f64", lambda: interwarp.isin(ROWS, ROWS / 2)),
        (TypeError, "left and right: .*i64.*u8", lambda: interwarp.join(ROWS, ROWS.astype("u1"))),
        (ValueError, "how is 'cross'", lambda: interwarp.join(ROWS, ROWS, "cross")),
        (ValueError, "values: it has the shape", lambda: interwarp.group_by(ROWS, ROWS[1:])),
        (ValueError, "values and .*median", lambda: interwarp.group_by(ROWS, ROWS, "median")),
        (TypeError, "values and .*string", lambda: interwarp.group_by(ROWS, pa.array(list("abc")))),
        (ValueError, "rows: .*out of range", lambda: interwarp.take(ROWS, ROWS + 9)),
        (TypeError, "rows: .*nulls", lambda: interwarp.take(ROWS, np.array([-1]))),
        (TypeError, "keys: .*an Index", lambda: interwarp.HashSet(pa.array(["a"]))),
        (TypeError, "keys: .*f64.*i64", lambda: interwarp.HashMap(ROWS, ROWS).get(ROWS / 2)),
        (ValueError, "values: it has the shape", lambda: interwarp.HashMap(ROWS, ROWS[1:])),
        (ValueError, "a false-positive rate", lambda: interwarp.BloomFilter(1, 2.0)),
    ],
)
def test_errors_name_their_argument(kind, start, call):
    with pytest.raises(kind, match=f"^{start}"):
        call()


def test_a_full_device_raises_memory_error_and_works_on():
    interwarp.empty_cache()
    interwarp.set_memory_limit(interwarp.held_bytes() + (1 << 20))
    try:
        with pytest.raises(MemoryError):
            interwarp.BloomFilter(10**8)
    finally:
        interwarp.set_memory_limit(None)
    with pytest.raises(MemoryError):
        interwarp.unique(np.broadcast_to(ROWS[0], 2**55))
    assert interwarp.unique(ROWS).tolist() == [0, 1, 2]


@pytest.mark.parametrize("deletes", [False, True])
def test_a_result_that_the_framework_refuses_is_freed_once(deletes):
    pointer = ctypes.c_void_p

    @ctypes.PYFUNCTYPE(ctypes.c_int, pointer, pointer)
    def refuse(managed, tensor):
        if deletes:
            deleter = ctypes.cast(managed, ctypes.POINTER(pointer))[2]
            ctypes.PYFUNCTYPE(None, pointer)(deleter)(managed)
        return -1

    # DLPack's exchange API, with only its version and the function that imports.
    table = (pointer * 7)(1, None, None, None, ctypes.cast(refuse, pointer))
    name = b"dlpack_exchange_api"
    new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, pointer, ctypes.c_char_p, pointer)(
        ("PyCapsule_New", ctypes.pythonapi)
    )

    class Tensor:
        __dlpack_c_exchange_api__ = new_capsule(table, name, None)

    device = _native.Device(None)
    column, before = _native.Column.from_dlpack(device, ROWS.__dlpack__()), device.held_bytes()
    # A function from ctypes cannot leave an exception of its own.
    with pytest.raises(RuntimeError, match="exchange of tensors"):
        _native.take(device, column, column).to_tensor(Tensor, None, False)
    device.empty_cache()
    assert device.held_bytes() == before


def output_of(program, **variables):
    environment = {**os.environ, **variables}
    run = subprocess.run(
        [sys.executable, "-c", f"import interwarp, numpy, os\n{program}"],
        env=environment,
        # The package's source folder must not hide the installed one.
        cwd=os.path.dirname(__file__),
        capture_output=True,
        text=True,
        timeout=120,
    )
    return run.stdout + run.stderr


def test_a_forked_process_gets_a_clear_error():
    output = output_of(
        "keys = interwarp.HashSet(numpy.arange(3))\n"
        "if os.fork() == 0:\n"
        "    len(keys)\n"
        "print('child', os.waitstatus_to_exitcode(os.wait()[1]), 'parent', len(keys))"
    )
    assert "before this process was forked" in output and "child 1 parent 3" in output


def test_with_no_gpu_it_says_so():
    output = output_of(
        "interwarp.unique(numpy.arange(3))", INTERWARP_DEVICE="", CUDA_VISIBLE_DEVICES=""
    )
    assert "RuntimeError: no " in output and "INTERWARP_DEVICE=simulator" in output


def test_the_examples_in_docstrings_are_true():
    runner, names = doctest.DocTestRunner(), {"numpy": np, "pyarrow": pa, **vars(interwarp)}
    for name in interwarp.__all__:
        text = getattr(interwarp, name).__doc__
        runner.run(doctest.DocTestParser().get_doctest(text, dict(names), name, None, 0))
    assert runner.failures == 0 and runner.tries > 15
