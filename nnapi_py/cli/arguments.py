"""The command line's grammar and help. It imports nothing that the core install lacks."""

import math
import re
import textwrap
from argparse import (
    REMAINDER,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nnapi_py.ir.enums import FeatureLevel
from nnapi_py.ir.errors import one_of
from nnapi_py.settings import FEATURE_LEVEL, MAX_THREADS
from nnapi_py.version import VERSION
from nnapi_py_native.instruction_sets import FLAGS

_HELP_WIDTH = 78
_MODEL_SUFFIXES = (".nnapi", ".tflite", ".circle")
_SHAPE = re.compile(r"(?:(.+)=)?[\[(]?([1-9]\d{0,9}(?: *[,x] *[1-9]\d{0,9})*)[\])]?")
# The highest level that each version always has. NNAPI has not changed since 13.
_ANDROID_LEVELS = {level.android: level for level in FeatureLevel}
_ANDROID_LEVELS |= dict.fromkeys(("14", "15", "16"), FeatureLevel.L8)
_CONFIG_ANSWERS = {
    "--cflags": "the compiler flags that find the headers",
    "--android": "the compiler flags that define __ANDROID__ and the API levels",
    "--libs": "the linker flags, rpath included",
    "--library": "the path of libneuralnetworks.so",
    "--include-dir": "the directory of the headers",
    "--pkgconfig-dir": "the directory to add to PKG_CONFIG_PATH",
    "--cmake-dir": "the value of nnapi-py_DIR for CMake's find_package",
}


def parse(arguments: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="nnapi-py",
        description="Run, inspect, check and time models on Android's Neural Networks API.",
        epilog="A MODEL is a .tflite file, a .circle file, or a capture that a client wrote under "
        "NNAPI_PY_CAPTURE=DIR. `nnapi-py COMMAND --help` describes a command.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"nnapi-py {VERSION}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for declare in (_run, _inspect, _compare, _bench, _export, _exec, _devices, _config):
        declare(commands)
    options, unknown = parser.parse_known_args(arguments)
    if options.command is None:
        parser.exit(2, parser.format_help())
    command = commands.choices[options.command]
    if "model" in options and options.model.suffix in _MODEL_SUFFIXES:
        _require_one_model(command, options.model, [*vars(options).get("inputs", ()), *unknown])
    # argparse stops filling a list at the first option, so later files are left over.
    files = vars(options).get("inputs", vars(options).get("models"))
    if unknown and files is not None and not any(word.startswith("-") for word in unknown):
        vars(options)["inputs" if "inputs" in options else "models"] = [*files, *map(Path, unknown)]
    elif unknown:
        command.error(f"unrecognized arguments: {' '.join(unknown)}")
    if options.command == "config" and not options.answers:
        command.error("say what to print, such as --cflags --libs")
    if options.command == "config" and options.level and "--library" not in options.answers:
        command.error("--level goes with --library")
    if options.command == "inspect" and options.dot and len(options.models) > 1:
        command.error("--dot draws one model")
    if options.command == "exec":
        options.client = options.client[options.client[:1] == ["--"] :]
        if not (options.client and options.client[0]):
            command.error("say what to run, after --")
    if options.command == "export":
        _check_export(command, options)
    if options.command == "compare" and options.against:
        _check_against(command, options)
    return options


def _check_against(command: ArgumentParser, options: Namespace) -> None:
    if options.inputs or options.shapes or options.range or options.device or options.phone:
        command.error("--against brings its inputs and its devices; give them to the program")


def _check_export(command: ArgumentParser, options: Namespace) -> None:
    options.standalone |= options.freestanding
    chosen = options.name is not None or options.isa or options.threads
    if chosen and not options.standalone:
        command.error("--name, --isa and --threads need --standalone or --freestanding")
    if options.freestanding and options.threads:
        command.error("--freestanding has no threads")


def _require_one_model(command: ArgumentParser, model: Path, rest: list[Path | str]) -> None:
    """A pattern such as captures/*.nnapi matches several files once a client has run twice."""
    if others := [str(word) for word in rest if str(word).endswith(_MODEL_SUFFIXES)]:
        command.error("\n  ".join(["it takes one model; choose one of", str(model), *others]))


def _run(commands: Any) -> None:
    parser = _command(
        commands,
        "run",
        "compute a model's outputs",
        "Compute a model's outputs. For an image, or with labels, it prints a classifier's top "
        "classes or a detector's boxes, and otherwise a summary of each output. It uses the labels "
        "and the normalisation in a file's metadata. A capture brings its inputs.",
        "run mobilenet.tflite parrot.jpg --labels labels.txt",
        "run model.tflite a.npy b.raw --output out.npz",
    )
    _add_model(parser)
    _add_inputs(parser)
    _add_output(parser, "-o", "--output", name="OUT.npz", meaning="save the outputs, in order")
    parser.add_argument("--labels", type=Path, metavar="FILE", help="class names, one a line")
    parser.add_argument(
        "--top", type=_at_least(1), metavar="N", help="how many (default: 5 classes, all boxes)"
    )
    _add_devices(parser)
    _add_json(parser)


def _inspect(commands: Any) -> None:
    parser = _command(
        commands,
        "inspect",
        "show what a model holds, and what a phone would do with it",
        "For a .tflite file, show its operators, which of them TensorFlow Lite's NNAPI delegate "
        "takes on a phone, why it refuses the others, and the partitions that result. For any "
        "model, show its inputs and outputs, the feature level that it needs, and which device "
        "takes each operation. For the capture of a refused model, show what had been built.",
        "inspect model.tflite --android 10",
        "inspect *.tflite --phone npu",
        "inspect model.tflite --dot | dot -Tsvg > model.svg",
    )
    _add_model(parser, several=True)
    _add_level(parser, "the phone's feature level")
    _add_devices(parser, "plan for this device instead of the default ones; may be repeated")
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument(
        "--dot", action="store_true", help="print the graph and its partitions for Graphviz"
    )
    _add_json(formats)


def _compare(commands: Any) -> None:
    parser = _command(
        commands,
        "compare",
        "find the operation that a device, a phone or float16 gets wrong",
        "Hold each operation alone to the reference, on the same inputs, so that drift is not "
        "mistaken for a fault. Name the first that diverges, yields NaN or is ruined by float16, "
        "and then exit with status 1. Without inputs, use a capture's own or random ones.",
        "compare model.tflite photo.jpg --phone gpu",
        "compare model.tflite --against tensors",
        "compare model.tflite --device nnapi-opencl --save tensors.npz",
    )
    _add_model(parser)
    _add_inputs(parser, random=True)
    parser.add_argument("--device", metavar="NAME", help="the one to check (default: nnapi-cpu)")
    _add_phone(parser)
    parser.add_argument(
        "--against",
        type=Path,
        metavar="DIR",
        help="check the tensors that an exported program saved on a phone",
    )
    parser.add_argument("--all", action="store_true", help="list the operations that agree too")
    _add_output(parser, "--save", name="OUT.npz", meaning="save every intermediate tensor")
    _add_json(parser)


def _bench(commands: Any) -> None:
    parser = _command(
        commands,
        "bench",
        "measure a model's latency, and profile it by step",
        "Measure the latency of a reused execution, then profile each step of the plan. "
        "Without inputs, use a capture's own or random ones.",
        "bench model.tflite",
        "bench model.tflite --threads 1 --runs 1000 --trace trace.json",
    )
    _add_model(parser)
    _add_inputs(parser, random=True)
    _add_devices(parser)
    parser.add_argument(
        "--runs", type=_at_least(1), metavar="N", help="timed runs (default: a second's worth)"
    )
    parser.add_argument(
        "--warmup",
        type=_at_least(0),
        metavar="N",
        help="runs before those (default: 0.1 s of them)",
    )
    parser.add_argument(
        "--threads", type=_threads, metavar="N", help="of nnapi-cpu (default: one for each CPU)"
    )
    _add_output(parser, "--trace", name="OUT.json", meaning="save a trace that Perfetto opens")
    _add_json(parser)


def _export(commands: Any) -> None:
    parser = _command(
        commands,
        "export",
        "write a C program that builds and runs a model",
        "Write C that builds the model through NNAPI calls alone, so that it also compiles for "
        "Android, with its weights and a Makefile. With --standalone, write nnapi-cpu's plan and "
        "its kernels instead, which need neither NNAPI nor Python.",
        "export model.tflite photo.jpg -o out && make -C out && out/run out/input_0.raw result.raw",
        "export model.tflite -o out --standalone --isa neondot --threads 4",
        "export model.tflite -o out --freestanding",
    )
    _add_model(parser)
    _add_inputs(parser, random=True)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="created if it is missing"
    )
    parser.add_argument(
        "--force", action="store_true", help="also replace files that were edited or not exported"
    )
    group = parser.add_argument_group("without NNAPI or Python")
    group.add_argument(
        "--standalone", action="store_true", help="write a library that needs only libc and libm"
    )
    group.add_argument(
        "--freestanding",
        action="store_true",
        help="the same for a microcontroller, with no heap, threads or files",
    )
    group.add_argument("--name", help="of the library, and its functions' prefix (default: model)")
    group.add_argument(
        "--isa",
        choices=FLAGS,
        metavar="ISA",
        help=f"one of {', '.join(FLAGS)} (default: this machine's best; micro if freestanding)",
    )
    group.add_argument(
        "--threads", type=_at_least(1), metavar="N", help="the most to use (default: as here)"
    )


def _exec(commands: Any) -> None:
    parser = _command(
        commands,
        "exec",
        "run any NNAPI client on a stand-in for a phone",
        "Run a command so that it finds libneuralnetworks.so and the NDK's libraries by name, "
        "as on a phone with this feature level and these drivers. Its status is the command's.",
        "exec --level 3 -- ./app",
        "exec --phone npu --capture captures -- python client.py",
    )
    parser.usage = "%(prog)s [-h] [OPTION...] -- COMMAND..."
    _add_level(parser, "have only this feature level's functions and operations")
    _add_phone(parser)
    _add_output(parser, "--capture", name="DIR", meaning="save every model that it compiles")
    parser.add_argument("client", nargs=REMAINDER, metavar="COMMAND", help="with its arguments")


def _devices(commands: Any) -> None:
    parser = _command(commands, "devices", "list the devices", "List the devices.", "devices")
    _add_phone(parser)
    _add_json(parser)


def _config(commands: Any) -> None:
    parser = _command(
        commands,
        "config",
        "print the flags and paths that a C build needs",
        "Print the flags, on one line, and the paths, one a line, that a C build needs.",
        "config --cflags --libs",
    )
    for flag, meaning in _CONFIG_ANSWERS.items():
        parser.add_argument(flag, dest="answers", action="append_const", const=flag, help=meaning)
    meaning = "with --library, the one that has only this feature level's functions (1 to 8)"
    parser.add_argument("--level", type=_level, metavar="N", help=meaning)


def _command(
    commands: Any, name: str, summary: str, description: str, *examples: str
) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        description=textwrap.fill(description, _HELP_WIDTH),
        epilog="\n".join(["examples:", *(f"  nnapi-py {example}" for example in examples)]),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # A short form that works today would be a promise too.
    )
    return parser


def _add_model(parser: ArgumentParser, several: bool = False) -> None:
    parser.add_argument(
        "models" if several else "model",
        type=Path,
        nargs="+" if several else None,
        metavar="MODEL",
        help="a .tflite file, a .circle file or a capture",
    )
    parser.add_argument(
        "--signature", metavar="NAME", help="one of the file's entry points (default: its first)"
    )


def _add_inputs(parser: ArgumentParser, random: bool = False) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        default=[],
        metavar="INPUT",
        help=".npy, raw or image files in the model's order, or one .npz that holds them all",
    )
    parser.add_argument(
        "--range",
        type=_finite,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the real values of black and white in an image (default: as the file's metadata "
        "says, or else -1 1 for a float input and the whole range of a uint8 or int8 one)",
    )
    _add_shapes(parser)
    if random:
        parser.add_argument(
            "--seed",
            type=_at_least(0),
            default=0,
            metavar="N",
            help="of random inputs (default: 0)",
        )


def _add_shapes(parser: Any) -> None:
    parser.add_argument(
        "--shape",
        dest="shapes",
        type=_named_shape,
        action="append",
        default=[],
        metavar="[NAME=]SIZES",
        help="the shape of an input with unknown sizes, such as 1,224,224,3; may be repeated",
    )


def _add_devices(
    parser: ArgumentParser,
    meaning: str = "use this device and no other; repeat it to allow several",
) -> None:
    parser.add_argument("--device", dest="devices", action="append", metavar="NAME", help=meaning)
    _add_phone(parser)


def _add_phone(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--phone",
        type=_phone,
        metavar="NAME",
        help="have simulated drivers: gpu, npu or a TOML profile",
    )


def _add_level(parser: ArgumentParser, meaning: str) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--level", type=_level, metavar="N", help=f"{meaning} (1 to 8)")
    either.add_argument(
        "--android",
        dest="level",
        type=_android,
        metavar="VERSION",
        help="the same by Android's version, such as 10",
    )


def _add_output(parser: ArgumentParser, *flags: str, name: str, meaning: str) -> None:
    parser.add_argument(*flags, type=Path, metavar=name, help=meaning)


def _add_json(parser: Any) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return whole_number


def _threads(text: str) -> int:
    if (count := _at_least(1)(text)) > MAX_THREADS:
        raise ArgumentTypeError(f"{count} is over the limit of {MAX_THREADS}")
    return count


def _named_shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    if not (match := _SHAPE.fullmatch(text)):
        raise ArgumentTypeError(f"{text!r} is not a shape, such as 1,224,224,3 or NAME=1,128")
    return match[1], tuple(map(int, re.findall(r"\d+", match[2])))


def _level(text: str) -> FeatureLevel:
    try:
        return FEATURE_LEVEL.parse(text)
    except (ValueError, KeyError):
        problem = f"{text!r} is not {FEATURE_LEVEL.allowed}"
        if text in _ANDROID_LEVELS:
            problem += f"; Android {text} has level {_ANDROID_LEVELS[text].number}"
        raise ArgumentTypeError(problem) from None


def _android(text: str) -> FeatureLevel:
    if (version := text.removesuffix(".0")) not in _ANDROID_LEVELS:
        raise ArgumentTypeError(f"{text!r} is not {one_of(_ANDROID_LEVELS)}; NNAPI came with 8.1")
    return _ANDROID_LEVELS[version]


def _phone(text: str) -> str:
    if not text.strip():  # As from a shell variable that is not set. It would mean no phone.
        raise ArgumentTypeError("it is empty; give gpu, npu or a TOML profile")
    return text


def _finite(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ArgumentTypeError(f"{text!r} is not a finite number")
    return number
