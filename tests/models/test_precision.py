"""`bfloat16` is asked for by name, so these run on any processor; on some, torch's own kernels fail them."""

import copy

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from alzray.models.networks import precision
from alzray.models.networks.precision import at_precision


def with_gradients(output, *of):
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    return output, *torch.autograd.grad(output, of, upstream.to(output.dtype))


def assert_right(layer, given):
    """Against float64, which takes torch's reference kernels. Returns the type that `bfloat16` really ran in."""
    exact_layer, exact_given = copy.deepcopy(layer).double(), given.double().requires_grad_()
    expected = with_gradients(exact_layer(exact_given), exact_given, exact_layer.weight)
    for kind, tolerance in (("float32", 1e-4), ("bfloat16", 0.03)):
        with at_precision(kind):
            output = layer(given.requires_grad_())
        for ours, exact in zip(with_gradients(output, given, layer.weight), expected, strict=True):
            assert (ours.double() - exact).norm() <= tolerance * exact.norm()
    return output.dtype


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding"),
    [
        ((8, 64, 2, 2, 2), 3, 1, 1),
        ((8, 256, 2, 3, 2), 3, 1, 1),
        ((2, 8, 6, 10, 9), 7, 2, 3),  # wrong in float32 too
        ((2, 16, 9, 9, 3), 3, 3, 0),  # one voxel wide once strided, as in pytorch 169688
        ((1, 1, 2, 2), 2, 1, 0),  # as in pytorch 163347
    ],
)
def test_shapes_that_are_known_to_go_wrong_never_run_in_bfloat16(shape, kernel, stride, padding):
    torch.manual_seed(0)
    layer = getattr(nn, f"Conv{len(shape) - 2}d")(shape[1], shape[1], kernel, stride, padding)
    assert assert_right(layer, torch.randn(shape)) == torch.float32


@given(
    sides=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    kernel=st.sampled_from([1, 3, 5, 7]),
    stride=st.integers(1, 3),
    dilation=st.integers(1, 2),
    groups=st.sampled_from([1, 8]),
    kind=st.sampled_from(["Conv", "ConvTranspose"]),
)
@example(sides=[4, 18], kernel=1, stride=2, dilation=2, groups=1, kind="Conv")  # this one corrupts the heap
def test_any_convolution_has_the_right_gradients(sides, kernel, stride, dilation, groups, kind):
    torch.manual_seed(0)
    layer = getattr(nn, f"{kind}{len(sides)}d")(
        8, 16, kernel, stride, dilation * (kernel // 2), groups=groups, dilation=dilation
    )
    assert_right(layer, torch.randn(4, 8, *sides))


@pytest.mark.parametrize("fault", ["none", "output", "input", "weight"])
def test_a_usual_shape_keeps_bfloat16_unless_its_kernel_is_wrong(fault):
    def convolve(given, weight):
        if given.dtype == torch.bfloat16 and fault in ("input", "weight"):
            {"input": given, "weight": weight}[fault].register_hook(lambda gradient: gradient.flip(-1))
        output = F.conv3d(given, weight)
        return output + (given.dtype == torch.bfloat16 and fault == "output")

    given, weight = torch.randn(2, 4, 6, 6, 6, requires_grad=True), torch.randn(4, 4, 3, 3, 3)
    assert precision._can_be_halved(convolve, given, weight, {}) == (fault == "none")
    assert assert_right(nn.Conv3d(4, 4, 3), given.detach()) == torch.bfloat16
