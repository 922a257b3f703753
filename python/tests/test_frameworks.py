"""Each framework's arrays: their kind, their device, their strides and their streams."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import interwarp


def test_results_have_the_callers_kind_and_device(framework):
    keys = np.array([[7, 3, 7], [5, 3, 7]])
    given = framework.make(keys)
    for view in [lambda it: it, lambda it: it.T, lambda it: it[:, 1::2], lambda it: it[:0]]:
        found = interwarp.unique(view(given), True, True, True)
        for ours, theirs in zip(found, np.unique(view(keys), True, True, True), strict=True):
            assert_array_equal(framework.read(ours), theirs, strict=True)
    assert_array_equal(framework.read(interwarp.isin(given, given[0, :1])), keys == 7)
    assert_array_equal(framework.read(interwarp.unique(given, axis=1)), np.unique(keys, axis=1))
    table = interwarp.HashMap(given[0], framework.make([1.5, 2.5, 1.5]))
    assert_array_equal(framework.read(table.get(given[1])[0]), [0, 2.5, 1.5])


def test_nans_follow_numpy(framework):
    given = framework.make([np.nan, 1.0, np.nan])
    assert framework.read(interwarp.isin(given, given)).tolist() == [False, True, False]
    assert len(framework.read(interwarp.unique(given, equal_nan=False))) == 3


def test_bfloat16_is_a_key_and_a_value():
    torch = pytest.importorskip("torch")
    values = torch.tensor([0.5, -2.0, 0.5], dtype=torch.bfloat16)
    keys, sums = interwarp.group_by(values, values)
    assert (keys.dtype, keys.tolist(), sums.tolist()) == (torch.bfloat16, [0.5, -2.0], [1.0, -2.0])


def test_jax_never_gets_a_cut_integer():
    jax = pytest.importorskip("jax")
    with jax.enable_x64(False):
        keys, values = jax.numpy.array([1, 1]), jax.numpy.array([2**31 - 1, 1])
        assert interwarp.group_by(keys, keys)[1].tolist() == [2]
        with pytest.raises(ValueError, match="jax_enable_x64"):
            interwarp.group_by(keys, values)


def test_an_unknown_library_gets_an_array_that_it_can_read():
    class Foreign:
        """It has only the first version of the protocol."""

        array = np.array([2, 1, 2])

        def __dlpack__(self, stream=None):
            return self.array.__dlpack__()

        def __dlpack_device__(self):
            return (1, 0)

    found = interwarp.unique(Foreign())
    assert isinstance(found, interwarp.Array) and np.from_dlpack(found).tolist() == [1, 2]
    assert np.from_dlpack(interwarp.sort(found, descending=True)).tolist() == [2, 1]


def test_a_tensor_that_is_still_being_written_is_awaited(cuda_torch):
    torch = cuda_torch
    keys = torch.zeros(1 << 20, dtype=torch.int64, device="cuda")
    interwarp.unique(keys)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        keys += 5
        assert interwarp.unique(keys).tolist() == [5]


def test_a_dropped_result_is_not_reused_while_a_stream_reads_it(cuda_torch):
    torch = cuda_torch
    ones, twos = (torch.full((1 << 20,), value, device="cuda") for value in (1, 2))
    result, copy = interwarp.sort(ones), ones * 0
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        copy.copy_(result)
    del result
    later = [interwarp.sort(twos) for _ in range(3)]
    torch.cuda.synchronize()
    assert copy.equal(ones) and later[0].equal(twos)


def test_contiguous_input_is_not_copied(cuda_torch):
    keys = cuda_torch.arange(1 << 26, device="cuda")
    interwarp.empty_cache()
    interwarp.set_memory_limit(interwarp.held_bytes() + (1 << 27))
    try:
        sketch = interwarp.HyperLogLog()
        sketch.insert(keys)
        assert sketch.estimate() == pytest.approx(1 << 26, rel=0.05)
        with pytest.raises(MemoryError):
            sketch.insert(keys[::2])
    finally:
        interwarp.set_memory_limit(None)


def test_a_tensor_on_another_device_is_named(cuda_torch):
    with pytest.raises(ValueError, match="^right: it is on cuda:0, but the call runs on simul"):
        interwarp.join(np.arange(2), cuda_torch.arange(2, device="cuda"), device="simulator")


def test_unusual_tensors_give_results_or_errors():
    torch = pytest.importorskip("torch")
    tensor, freed = torch.tensor([2.0, 1.0, 2.0]), torch.ones(8)
    assert torch.from_dlpack(interwarp.unique(weakref.proxy(tensor))).tolist() == [1, 2]
    assert interwarp.unique(torch.complex(tensor, tensor).conj().imag).tolist() == [-2, -1]
    with pytest.raises(TypeError, match="^ar: .*detach"):
        interwarp.unique(tensor.clone().requires_grad_())
    views = [freed, freed[2:]]
    freed.untyped_storage().resize_(0)
    for view in views:
        with pytest.raises(ValueError, match="^ar: it has elements, but no memory"):
            interwarp.unique(view)
