"""TIFF stacks and the axes of arrays, against tifffile and NumPy."""

import io
import struct
import subprocess

import numpy as np
import pytest
import tifffile

# A line through each pixel's values, whose slope is the pixel's own.
SLOPES = np.arange(1, 19 * 37 + 1).reshape(19, 37) % 41 + 1
STACK = np.arange(6)[:, None, None] * SLOPES


def slopes(talweg, *arguments, **options):
    result = talweg.json("batch", arguments[0], "a*x", *arguments[1:], **options)
    return np.reshape(result["parameters"]["a"]["value"], result["shape"])


def piped(talweg, content, *arguments):
    command = [talweg.path, "batch", "-", "a*x", *arguments]
    return subprocess.run(command, input=content, capture_output=True, timeout=60)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("u1", {}),
        ("u2", {"byteorder": ">", "rowsperstrip": 4}),
        ("i4", {"bigtiff": True}),
        ("f4", {"imagej": True, "truncate": True}),
        ("u2", {"compression": "zlib", "predictor": True, "rowsperstrip": 5, "byteorder": ">"}),
        ("f8", {"tile": (16, 16)}),
        ("f2", {"tile": (16, 32), "compression": "zlib", "planarconfig": "separate"}),
    ],
)
def test_the_pages_of_a_stack_are_the_curve(talweg, tmp_path, kind, options):
    tifffile.imwrite(tmp_path / "a.tif", STACK.astype(kind), photometric="minisblack", **options)
    assert slopes(talweg, tmp_path / "a.tif") == pytest.approx(SLOPES)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}])
def test_pages_that_form_several_axes_need_a_choice(talweg, tmp_path, options):
    channels = np.stack([STACK, 2 * STACK], axis=1).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", channels, metadata={"axes": "TCYX"}, **options)
    assert "(6, 2, 19, 37); say with --axis" in talweg("batch", tmp_path / "a.tif", "a*x").stderr
    assert slopes(talweg, tmp_path / "a.tif", "--axis", 0)[1] == pytest.approx(2 * SLOPES)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("axis", [0, 1, -2, 2])
def test_curves_run_along_any_axis_in_the_data_and_in_their_mask(talweg, tmp_path, axis, order):
    spoiled = np.random.default_rng(1).random(STACK.shape) < 0.1
    spoiled[:3] = False
    for name, array in {"a": np.where(spoiled, 999, STACK), "mask": spoiled}.items():
        np.save(tmp_path / name, np.moveaxis(array, 0, axis).copy(order))
    found = slopes(talweg, tmp_path / "a.npy", "--axis", axis, "--mask", tmp_path / "mask.npy")
    assert found == pytest.approx(SLOPES)


def test_maps_are_written_as_named_pages(talweg, tmp_path):
    stream = io.BytesIO()
    tifffile.imwrite(stream, STACK.astype("u2"))
    tifffile.imwrite(tmp_path / "mask.tif", (SLOPES == 1).astype("u1"))
    options = ("--mask", tmp_path / "mask.tif", "--out", tmp_path / "maps.tif")
    assert piped(talweg, stream.getvalue(), *options).returncode == 0
    with tifffile.TiffFile(tmp_path / "maps.tif") as file:
        maps = dict(
            zip([p.tags["PageName"].value for p in file.pages], file.asarray(), strict=True)
        )
    assert list(maps)[:3] == ["a", "a_stderr", "objective"]
    assert maps["a"] == pytest.approx(np.where(SLOPES == 1, np.nan, SLOPES), nan_ok=True)
    assert np.array_equal(maps["converged"], SLOPES != 1)


def test_a_stack_that_is_cut_short_uneven_or_vast_is_refused(talweg):
    def written(*pages, **options):
        stream = io.BytesIO()
        with tifffile.TiffWriter(stream) as writer:
            for page in pages:
                writer.write(page.astype("u2"), **options)
        return stream.getvalue()

    whole = written(*STACK)
    width = struct.pack("<HHI", 256, 4, 1)
    vast = whole.replace(width + struct.pack("<I", 37), width + struct.pack("<I", 2**30))
    for content, words in [
        (whole[: len(whole) // 2], b"cut short"),
        (whole[:-10], b"cut short"),
        (written(STACK[0], STACK[1, 1:]), b"page 2 differs"),
        (vast, b"claims over"),
        (written(np.zeros((5000, 5000), "u2"), compression="zlib"), b"claims over"),
    ]:
        assert words in piped(talweg, content).stderr


@pytest.mark.parametrize("shape", [(10**8,), (10**7, 10**7)])
@pytest.mark.parametrize("held", [10, 34 << 20])
def test_a_pipe_that_holds_less_than_it_claims_is_refused(talweg, shape, held):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    message = piped(talweg, stream.getvalue() + bytes(held)).stderr
    assert b"cut short" in message or b"no room" in message
