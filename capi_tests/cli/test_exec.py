"""`nnapi-py exec`, and the libraries of older levels."""

import os
import shutil
import subprocess
import sys

import pytest

from nnapi_py.capi import installation
from nnapi_py.ir.enums import FeatureLevel

# TensorFlow Lite tells the Android version from the last of these that exists.
LANDMARKS = [
    "ANeuralNetworksMemory_createFromFd",
    "ANeuralNetworksModel_relaxComputationFloat32toFloat16",
    "ANeuralNetworks_getDeviceCount",
    "ANeuralNetworksCompilation_setTimeout",
    "ANeuralNetworks_getRuntimeFeatureLevel",
]
COUNT_LANDMARKS = f"""
import ctypes, nnapi_py.native
found = ctypes.CDLL("libneuralnetworks.so")
api_level = ctypes.CDLL("libandroid.so").android_get_device_api_level()
print(sum(hasattr(found, name) for name in {LANDMARKS}), api_level)
"""
LIST_DEVICES = r"""
#include <android/NeuralNetworks.h>
#include <stdio.h>

int main(void) {
    uint32_t count = 0;
    if (ANeuralNetworks_getDeviceCount(&count)) return 1;
    for (uint32_t index = 0; index < count; index++) {
        ANeuralNetworksDevice* device;
        const char* name;
        int64_t level;
        ANeuralNetworks_getDevice(index, &device);
        ANeuralNetworksDevice_getName(device, &name);
        ANeuralNetworksDevice_getFeatureLevel(device, &level);
        printf("%s %ld\n", name, (long)level);
    }
    printf("API %d\n", android_get_device_api_level());
}
"""


def nnapi_exec(*arguments, **options):
    command = [sys.executable, "-m", "nnapi_py", "exec", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.fixture(scope="module")
def list_devices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("client")
    (folder / "main.c").write_text(LIST_DEVICES)
    flags = [*installation.compile_flags(), *installation.link_flags()]
    subprocess.run(["cc", "main.c", *flags, "-o", "main"], cwd=folder, check=True)
    return folder / "main"


@pytest.mark.parametrize(
    ("level", "count"), [(1, 23), (2, 24), (3, 47), (4, 66), (5, 73), (6, 73), (7, 73)]
)
def test_a_level_has_a_library_with_only_its_functions(nnapi, level, count):
    path = nnapi("config", "--library", "--level", level).out.strip()
    table = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
    names = [line.split()[-1].partition("@")[0] for line in table.splitlines()]
    assert sum(name.startswith("ANeuralNetworks") for name in names) == count
    assert [name for name in LANDMARKS if name in names] == LANDMARKS[:level]


@pytest.mark.parametrize(("level", "expected"), [(3, "3 29"), (30, "4 30"), (8, "5 33")])
def test_a_client_finds_the_level_by_name_though_it_opened_the_whole_library(level, expected):
    result = nnapi_exec("--level", level, "--", sys.executable, "-c", COUNT_LANDMARKS)
    assert (result.stdout.strip(), result.stderr) == (expected, "")


@pytest.mark.parametrize(("level", "expected"), [(4, "4 30"), (8, "5 33")])
def test_the_inner_of_two_levels_counts(level, expected):
    inner = [sys.executable, "-m", "nnapi_py", "exec", "--level", level]
    result = nnapi_exec("--level", 3, "--", *inner, "--", sys.executable, "-c", COUNT_LANDMARKS)
    assert (result.stdout.strip(), result.stderr) == (expected, "")


def test_a_linked_program_gets_the_level_and_the_drivers(list_devices, tmp_path):
    (tmp_path / "my phone.toml").write_text('[[device]]\nname = "old"\nlevel = 2\n')
    elsewhere = ["sh", "-c", f"cd / && {list_devices}"]
    result = nnapi_exec("--level", 3, "--phone", "my phone.toml", *elsewhere, cwd=tmp_path)
    assert result.stdout.splitlines() == ["old 28", "nnapi-reference 29", "API 29"]


def test_a_sanitized_client_is_not_blamed_for_our_python(tmp_path):
    (tmp_path / "main.c").write_text(LIST_DEVICES)
    flags = ["-fsanitize=address", *installation.compile_flags(), *installation.link_flags()]
    if subprocess.run(["cc", "main.c", *flags], cwd=tmp_path, check=False).returncode:
        pytest.skip("the compiler has no AddressSanitizer")
    environment = os.environ | {"ASAN_OPTIONS": "intercept_tls_get_addr=0"}  # See boundary.md.
    result = nnapi_exec("--level", 3, "--phone", "npu", "--", tmp_path / "a.out", env=environment)
    assert (result.returncode, result.stderr) == (0, "")


def test_a_linked_program_lacks_a_newer_function_as_on_the_phone(list_devices):
    result = nnapi_exec("--level", 2, "--", list_devices)
    assert result.returncode == 127
    assert "undefined symbol: ANeuralNetworks" in result.stderr


def test_an_older_library_sets_the_level_by_itself_even_through_a_link(list_devices, tmp_path):
    library = installation.library_path_for(FeatureLevel.L4)
    (tmp_path / library.name).symlink_to(library)
    printed = subprocess.check_output(list_devices, env={"LD_LIBRARY_PATH": tmp_path}, text=True)
    assert "nnapi-reference 30" in printed.splitlines()


def test_a_copy_of_an_older_library_says_why_it_cannot_work(list_devices, tmp_path):
    shutil.copy(installation.library_path_for(FeatureLevel.L4), tmp_path)
    environment = {"LD_LIBRARY_PATH": tmp_path}
    result = subprocess.run(list_devices, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "outside its Python package" in result.stderr


def test_captures_go_where_they_were_asked_for(tmp_path):
    script = (
        "import os, nnapi_py; os.chdir('/'); b = nnapi_py.Builder();"
        "b.finish(b.add(nnapi_py.Op.ABS, b.input('float32', [1]))).compile()"
    )
    nnapi_exec("--capture", "saved", "--", sys.executable, "-c", script, cwd=tmp_path)
    assert len(list((tmp_path / "saved").glob("model-*.nnapi"))) == 1


def test_the_command_keeps_its_arguments_its_streams_and_its_status():
    script = 'cat; printf "%s|" "$@"; yes | head -1; exit 7'
    result = nnapi_exec("--", "sh", "-c", script, "sh", "--level", "--", "a b", input="in|")
    assert (result.returncode, result.stdout, result.stderr) == (7, "in|--level|--|a b|y\n", "")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--"], 2, "say what to run"),
        (["--level", "9", "--", "true"], 2, "'9' is not a level from 1 to 8"),
        (["--phone", "tpu", "--", "true"], 1, "it must be gpu, npu or a TOML file"),
        (["--phone", "", "--", "true"], 2, "--phone: it is empty"),
        (["--", "no-such-client"], 127, "cannot run no-such-client: No such file"),
        (["--", "/"], 126, "cannot run /: Permission denied"),
    ],
)
def test_mistakes_are_reported_before_the_command_starts(arguments, status, message):
    result = nnapi_exec(*arguments)
    assert result.returncode == status
    assert message in result.stderr
