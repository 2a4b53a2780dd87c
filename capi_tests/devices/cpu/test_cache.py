"""Images saved in the directory of setCaching."""

import os
from unittest.mock import Mock

import numpy as np
import pytest

from capi_tests.devices.cpu.networks import Network, each_kind
from capi_tests.devices.cpu.test_running import every_kernel
from capi_tests.harness import Compilation, call, constant, output, tensor
from capi_tests.runtime.samples import counting_loop
from nnapi_py.devices.cpu import cache, device
from nnapi_py.devices.cpu.digest import Digest
from nnapi_py.devices.cpu.target import current_target, make_target
from nnapi_py.ir.enums import Op


@pytest.fixture
def start(client, monkeypatch, tmp_path):
    """Gives a function that compiles and runs a model, and says how many images it compiled."""
    compile_image = Mock(wraps=device.compile_image)
    monkeypatch.setattr(device, "compile_image", compile_image)

    def run(model, *inputs, directory=tmp_path, token=bytes(32)):
        expected = model.compile().run(*inputs)
        compile_image.reset_mock()
        handle = client.create("Compilation_create", model.handle)
        call("Compilation_setCaching", handle, bytes(directory), token)
        call("Compilation_finish", handle)
        np.testing.assert_equal(Compilation(model, handle).run(*inputs), expected)
        return compile_image.call_count

    return run


def dense(client, change=lambda weights: None, activation=0, batch=1):
    weights = np.random.default_rng(0).normal(size=(64, 100))
    change(weights)
    x = tensor(np.linspace(-1, 1, 100)[None], dims=(batch, 100))
    operands = [x, constant(weights), constant(np.zeros(64)), activation]
    return client.model().operation(Op.FULLY_CONNECTED, operands, [output()]).finish()


@each_kind
def test_a_second_start_compiles_nothing(isa, kind, client, start, tmp_path):
    net = Network(kind)
    model = net.model(client, every_kernel(net))
    assert [start(model), start(model)] == [1, 0]
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]


def test_a_reused_token_never_gives_another_models_results(client, start):
    def flip_two_signs(weights):
        weights[-1, [1, 3]] *= -1

    for model in (dense(client), dense(client, flip_two_signs), dense(client, activation=1)):
        assert [start(model), start(model)] == [1, 0]
    for limit in (3.0, 4.0):  # They differ only within a referenced model.
        model = counting_loop(client, limit)
        assert [start(model), start(model)] == [1, 0]


def test_another_token_library_or_thread_count_compiles_again(client, start, monkeypatch):
    model = dense(client)
    assert [start(model), start(model, token=b"1" * 32), start(model)] == [1, 1, 0]
    monkeypatch.setattr(cache, "_LIBRARY", ("a later one",))
    assert [start(model), start(model)] == [1, 0]
    monkeypatch.setenv("NNAPI_PY_THREADS", "61")
    assert start(model) == 1


def test_shapes_do_not_pile_up_files(client, start, tmp_path):
    model = dense(client, batch=0)
    assert [start(model, np.ones((rows, 100))) for rows in (1, 2, 2, 3)] == [1, 1, 0, 1]
    assert len(list(tmp_path.iterdir())) == 1


def flip_a_bit(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def as_pipe(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    "damage",
    [
        *(lambda path, at=at: flip_a_bit(path, at) for at in (0, 40, 5000, -400, -20, -1)),
        *(lambda path, size=size: os.truncate(path, size) for size in (0, 64, 5000, 2**36)),
        lambda path: path.chmod(0o666),
        as_pipe,
    ],
)
def test_a_damaged_file_only_costs_a_compile(client, start, tmp_path, damage):
    model = dense(client)
    start(model)
    damage(*tmp_path.iterdir())
    assert [start(model), start(model)] == [1, 0]


def test_another_users_file_is_not_trusted(client, start, monkeypatch):
    model = dense(client)
    start(model)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert start(model) == 1


def test_a_missing_directory_only_costs_a_compile(client, start, tmp_path):
    assert start(dense(client), directory=tmp_path / "missing") == 1


def test_a_plan_does_not_depend_on_its_file(client, start, tmp_path):
    model = dense(client)
    start(model)
    handle = client.create("Compilation_create", model.handle)
    call("Compilation_setCaching", handle, bytes(tmp_path), bytes(32))
    call("Compilation_finish", handle)
    os.truncate(*tmp_path.iterdir(), 0)
    np.testing.assert_equal(Compilation(model, handle).run(), model.compile().run())


def test_a_digest_depends_on_every_byte_and_not_on_the_pieces():
    def digest(data, cuts=()):
        result = Digest(current_target())
        for piece in np.split(data, cuts):
            result.update(piece)
        return result.result()

    data = np.zeros(9000, np.uint8)
    assert digest(data, [0, 5, 4096, 4097, 8999]) == digest(data)
    changed = [np.where(np.arange(9000) == at, 128, 0).astype(np.uint8) for at in range(3, 9000, 4)]
    assert len({*map(digest, [data, data[1:], data[4096:], *changed])}) == 3 + len(changed)


def test_threads_read_and_hash_a_file_as_one_does(isa, tmp_path):
    data = np.random.default_rng(0).integers(0, 256, 2**22 + 5, np.uint8)
    (tmp_path / "file").write_bytes(b"abc" + data.tobytes())
    alone, together = Digest(make_target("portable", 1)), Digest(make_target(isa, 3))
    alone.update(data)
    with (tmp_path / "file").open("rb") as file:
        together.read(file.fileno(), 3, copy := np.zeros_like(data))
    assert together.result() == alone.result()
    assert np.array_equal(copy, data)
