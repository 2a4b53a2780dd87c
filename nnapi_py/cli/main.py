"""The entry point."""

import argparse
import importlib


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="nnapi-py")
    config = parser.add_subparsers(dest="command", required=True).add_parser("config")
    for flag in ("cflags", "libs", "library", "include-dir", "pkgconfig-dir", "cmake-dir"):
        config.add_argument(f"--{flag}", action="store_true")
    options = parser.parse_args(arguments)
    status: int = importlib.import_module(f"nnapi_py.cli.commands.{options.command}").main(options)
    return status
