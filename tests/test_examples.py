"""Every program of examples/ runs on the default device."""

import ctypes.util
from importlib.util import find_spec

import pytest
from PIL import Image
from support import ROOT, Child, needs_program

import clbind as cl
from clbind._native import library

PRINTS = {
    "list_devices.py": "RGBA: ",
    "buffers.py": "..Harbour...\n",
    "first_kernel.py": "[5.0, 10.0, 15.0, 20.0]\n",
    "out_of_order.py": "with barriers: [11, 22, 33]\nwith wait lists: [111, 222, 333]\n",
    "julia_animation.py": "36 frames",
    "image_service.py asyncio": "right: 20\nrefused: UnidentifiedImageError\n",
    "image_service.py trio": "right: 20\nrefused: UnidentifiedImageError\n",
    "blur_large.py": "[0.0, 0.0, 20.0, 20.0, 20.0, 20.0, 20.0, 0.0, 0.0]",
    "search_tree.py": "square roots: 0 7 -1 999\n",
    "tune_matmul.py": "is right: True",
    "clblast_gemm.py": "product: True",
    "conjugate_gradients.py": "steps, solved: True",
    "scipy_on_device.py": "".join(
        f"{name} stayed on the device: True, and agrees with NumPy: True\n"
        for name in ("logsumexp", "MinMaxScaler")
    ),
    "dask_chunks.py": "Array is right: True",
    "worker_processes.py": "all squared: True",
    "worker_processes.py spawn": "all squared: True",
}


@pytest.fixture
def python(tmp_path):
    return Child({"XDG_CACHE_HOME": str(tmp_path)})


def test_no_example_is_left_out():
    assert {path.name for path in (ROOT / "examples").glob("*.py")} == {name.split()[0] for name in PRINTS}


@pytest.mark.parametrize("command", PRINTS)
def test_example(python, tmp_path, command):
    name, *arguments = command.split()
    if name == "search_tree.py" and "svm" not in cl.default_queue().device.optional_features:
        pytest.skip("the device lacks shared virtual memory")
    if "dask" in name or command == "worker_processes.py":
        needs_program(find_spec("dask"), "Dask")
    if "scipy" in name:
        needs_program(find_spec("scipy"), "SciPy")
    if "clblast" in name:
        needs_program(ctypes.util.find_library("clblast"), "CLBlast")
        needs_program(library.load() == "libOpenCL.so.1", "a system driver, which CLBlast needs,")
    assert (
        PRINTS[command] in python.run(ROOT / "examples" / name, *arguments, cwd=tmp_path, timeout=300).stdout
    )
    if "julia" in name:
        with Image.open(tmp_path / "julia.gif") as animation:
            assert animation.n_frames == 36


def test_the_reference_is_current(python):
    generated = python.run(ROOT / "docs" / "make_reference.py").stdout
    assert generated == (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
