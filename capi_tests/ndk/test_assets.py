import os

import pytest


@pytest.fixture
def assets(tmp_path):
    """The directory is reached through a link, and has a neighbour whose name begins alike."""
    root, neighbour = tmp_path / "assets", tmp_path / "assets-private"
    (root / "sub").mkdir(parents=True)
    neighbour.mkdir()
    (neighbour / "secret").write_text("secret")
    (root / "digits").write_text("0123456789")
    (root / "empty").touch()
    (root / "sub" / "é ..b").write_text("nested")
    (root / "sub" / "inside").symlink_to("../digits")
    (root / "outside").symlink_to(neighbour / "secret")
    (root / "door").symlink_to("../assets-private")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "fifo")
    (tmp_path / "link").symlink_to(root)
    return tmp_path / "link"


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("digits", "0123456789"),
        ("empty", ""),
        ("sub/é ..b", "nested"),
        ("sub/inside", "0123456789"),
    ],
)
def test_an_asset_is_a_file_of_the_directory(scenario, assets, name, contents):
    result = scenario("print", ASSETS=assets, NAME=name)
    assert (result.stdout, result.stderr) == (contents, "")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../assets-private/secret", "without '..'"),
        ("sub/../../assets-private/secret", "without '..'"),
        ("{assets}/digits", "must be relative"),
        ("outside", "leads out of NNAPI_PY_ASSETS"),
        ("door/secret", "leads out of NNAPI_PY_ASSETS"),
        ("loop", "symbolic links"),
        ("fifo", "not a regular file"),
        ("sub", "not a regular file"),
        ("", "not a regular file"),
        ("new\nline", "No such file"),
    ],
)
def test_nothing_else_opens(scenario, assets, name, cause):
    result = scenario("print", ASSETS=assets, NAME=name.format(assets=assets))
    (line,) = result.stderr.splitlines()
    assert result.stdout == "absent"
    assert cause in line


def test_the_setting_is_named(scenario, assets):
    assert "set NNAPI_PY_ASSETS" in scenario("print", NAME="digits").stderr
    result = scenario("print", ASSETS=assets / "digits", NAME="digits")
    assert "NNAPI_PY_ASSETS must name a directory" in result.stderr


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("", ["digits", "empty"]),
        ("sub/", ["inside", "é ..b"]),
        ("door", []),
        ("..", []),
        ("no", []),
    ],
)
def test_a_listing_has_the_files_that_open(scenario, assets, name, files):
    assert scenario("list", ASSETS=assets, NAME=name).stdout.splitlines() == files * 2


def test_reading_and_seeking(scenario, assets):
    result = scenario("read_and_seek", ASSETS=assets)
    assert result.stderr == "nnapi-py: AAsset_getBuffer: the file has become shorter\n"
