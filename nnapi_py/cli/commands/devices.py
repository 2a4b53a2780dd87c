"""nnapi-py devices: what a client would find."""

from argparse import Namespace

from nnapi_py.cli import terminal
from nnapi_py.cli.text import print_json
from nnapi_py.devices.registry import all_devices, default_devices
from nnapi_py.ir.enums import Op
from nnapi_py.runtime import settings
from nnapi_py.settings import FEATURE_LEVEL


def main(options: Namespace) -> int:
    settings.check()
    level, devices, defaults = FEATURE_LEVEL.read(), all_devices(), default_devices()
    if options.json:
        print_json(
            [
                {
                    "name": device.name,
                    "type": device.type.name,
                    "version": device.version,
                    "feature_level": min(device.feature_level, level).number,
                    "default": device in defaults,
                    "operations": {
                        op.name: [
                            code.name for code in sorted(device.operations[op]) if code.is_nnapi
                        ]
                        for op in Op
                        if op.is_nnapi and op in device.operations
                    },
                }
                for device in devices
            ]
        )
        return 0
    rows: list[list[terminal.Cell]] = []
    for device in devices:
        used = "by default" if device in defaults else "if named"
        count = sum(op.is_nnapi for op in device.operations)
        facts = (
            device.type.name,
            min(device.feature_level, level).number,
            count,
            used,
            device.version,
        )
        rows.append([device.name, *facts])
    terminal.table("", ["<Device", "<Type", ">Level", ">Operations", "<Used", "Version"], rows)
    return 0
