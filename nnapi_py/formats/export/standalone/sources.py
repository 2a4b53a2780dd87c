"""The C that is particular to one model. A file's names appear only as string literals."""

from collections.abc import Iterable, Sequence

from nnapi_py.devices.cpu.c_source import definitions
from nnapi_py.formats.export.common import describe_port
from nnapi_py.formats.export.literals import c_float, c_list, c_string
from nnapi_py.formats.export.standalone.compiling import Compiled
from nnapi_py.formats.export.standalone.kernel_files import function_of
from nnapi_py.formats.export.standalone.layout import Layout, Tensor, Variable
from nnapi_py.formats.model_file import Port
from nnapi_py.ir.dtypes import Shape
from nnapi_py_native.instruction_sets import CONDITIONS

_HEADER = """\
// Written by nnapi-py export. Link with lib{name}.a and {libraries}.
#ifndef {NAME}_EXPORT_H
#define {NAME}_EXPORT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

// Tensors are dense and row-major. A quantised element stands for (element - zero point) * scale.

{tensors}
// An instance has its own state and working memory. One thread uses it at a time.
typedef struct {name}_instance {name}_instance;

// {creation}
{name}_instance* {name}_create(void);
void {name}_free({name}_instance* instance);

// Gives 0 on success. A run that fails leaves the state as it was. No output may overlap another
// argument.
{run};

// Why the last call failed, until the next one. For NULL, why {name}_create did.
const char* {name}_error(const {name}_instance* instance);

// Gives the state the values that it had at first.
void {name}_reset({name}_instance* instance);

// These copy the variable with that number, and give 0 on success.
int {name}_get_state({name}_instance* instance, int number, void* value);
int {name}_set_state({name}_instance* instance, int number, const void* value);

#ifdef __cplusplus
}}
#endif

#endif
"""

_SOURCE = """\
// Written by nnapi-py export: the plan of a model, for the instruction set {isa}.
#include "{name}.h"

#include "instance/instance.h"
{includes}
#define FOR_ISA(kernel) FUNCTION_OF_##kernel
{kernels}
// The assembler looks for the file in the working directory, and in those given with -I.
__asm__(".pushsection .rodata.{name}_weights, \\"a\\"\\n"
        ".balign 64\\n"
        ".globl {name}_weights\\n"
        ".hidden {name}_weights\\n"
        "{name}_weights: .incbin \\"{name}_weights.bin\\", 0, {weight_bytes}\\n"
        ".popsection");
extern const char {name}_weights[];

{plan}
{tables}
static bool cpu_suits(void) {{
    return {condition};
}}

{name}_instance* {name}_create(void) {{
    return cpu_suits() ? (void*)instance_create(&description) : NULL;
}}

void {name}_free({name}_instance* instance) {{
    instance_free((void*)instance);
}}

{run} {{
    const void* const arguments[] = {{{arguments}}};
    uintptr_t buffers[{buffer_count}];
    return instance_run((void*)instance, arguments, buffers);
}}

const char* {name}_error(const {name}_instance* instance) {{
    if (instance) return ((const struct instance*)instance)->error;
    return cpu_suits() ? "{no_instance}"
                       : "the model was exported for {isa}, which this CPU lacks";
}}

void {name}_reset({name}_instance* instance) {{
    instance_reset((void*)instance);
}}

int {name}_get_state({name}_instance* instance, int number, void* value) {{
    return instance_get_state((void*)instance, number, value);
}}

int {name}_set_state({name}_instance* instance, int number, const void* value) {{
    return instance_set_state((void*)instance, number, value);
}}
"""

_CALL = """\
// Written by nnapi-py export: the model, as `run` calls it.
#include "call.h"

#include "../{name}.h"

{tables}
void call_model(const Tensor* tensors) {{
    {name}_instance* instance = {name}_create();
    if (!instance ||
        {calls}) {{
        fail("%s", {name}_error(instance));
    }}
    {name}_free(instance);
}}
"""

_FIRMWARE = """\
// Written by nnapi-py export: reads the inputs of one run after another, and writes the outputs.
#include "../{name}.h"
#include "board.h"

{buffers}
int main(void) {{
    {name}_instance* instance = {name}_create();
    {loop} {{
{body}    }}
    return 0;
}}
"""


class Sources:
    def __init__(self, name: str, compiled: Compiled, layout: Layout, freestanding: bool) -> None:
        self._name, self._compiled, self._layout = name, compiled, layout
        self._freestanding = freestanding
        self._arguments = list(layout.arguments.values())

    def header(self) -> str:
        tensors = [*self._arguments, *(variable.tensor for variable in self._layout.variables)]
        return _HEADER.format(
            name=self._name,
            NAME=self._name.upper(),
            libraries="-lm" if self._freestanding else "-lm -pthread",
            tensors="\n".join(map(self._macros, tensors)),
            creation="There is one, in static memory. Gives NULL while it is in use."
            if self._freestanding
            else "Gives NULL on failure.",
            run=self._run_prototype(),
        )

    def source(self, isa: str, headers: Iterable[str]) -> str:
        """`headers` declare the kernels' parameters, and what the set's condition calls."""
        name = self._name
        return _SOURCE.format(
            name=name,
            isa=isa,
            includes="".join(f'#include "{header}"\n' for header in headers),
            kernels="".join(
                f"#define FUNCTION_OF_{kernel} {function_of(kernel, isa)}\n"
                for kernel in self._compiled.image.kernels
            ),
            weight_bytes=len(self._layout.weights),
            plan=definitions(self._compiled.image, "PLAN", f"{name}_weights"),
            tables=self._description(),
            condition="true" if self._freestanding else CONDITIONS[isa],
            run=self._run_prototype(),
            arguments=", ".join(tensor.name for tensor in self._arguments) or "NULL",
            buffer_count=len(self._compiled.buffers),
            no_instance="the one instance is in use" if self._freestanding else "out of memory",
        )

    def call(self) -> str:
        name, variables = self._name, self._layout.variables

        def copies(function: str, positions: Iterable[int | None]) -> list[str]:
            return [
                f"{name}_{function}_state(instance, {number}, tensors[{position}].buffer.data)"
                for number, position in enumerate(positions)
                if position is not None
            ]

        arguments = "".join(f", tensors[{n}].buffer.data" for n in self._layout.arguments)
        calls = [
            *copies("set", (variable.read for variable in variables)),
            f"{name}_run(instance{arguments})",
            *copies("get", (variable.written for variable in variables)),
        ]
        return _CALL.format(name=name, tables=self._ports(), calls=" ||\n        ".join(calls))

    def firmware(self) -> str:
        name, inputs = self._name, self._layout.on_side("input")
        reads = [
            f"board_read({t.name}, sizeof {t.name}, {'false' if n else 'true'})"
            for n, t in enumerate(inputs)
        ]
        arguments = "".join(f", {tensor.name}" for tensor in self._arguments)
        body = [
            *reads[1:],
            f"if ({name}_run(instance{arguments})) board_fail({name}_error(instance))",
            *(f"board_write({t.name}, sizeof {t.name})" for t in self._layout.on_side("output")),
        ]
        return _FIRMWARE.format(
            name=name,
            buffers="".join(
                f"static {t.c_type} {t.name}[{self._macro(t, 'ELEMENTS')}];\n"
                for t in self._arguments
            ),
            loop=f"while ({reads[0]})" if reads else "if (instance)",
            body="".join(f"        {statement};\n" for statement in body),
        )

    def _macro(self, tensor: Tensor, suffix: str) -> str:
        return f"{self._name}_{tensor.name}_{suffix}".upper()

    def _macros(self, tensor: Tensor) -> str:
        type = tensor.port.type
        values: dict[str, object] = {"ELEMENTS": tensor.elements, "BYTES": tensor.bytes}
        if type.scale:
            values |= {"SCALE": c_float(type.scale), "ZERO_POINT": f"({type.zero_point})"}
        lines = [f"// {describe_port(tensor.side, tensor.number, tensor.port)}"]
        lines += [f"#define {self._macro(tensor, key)} {value}" for key, value in values.items()]
        return "\n".join([*lines, ""])

    def _run_prototype(self) -> str:
        parameters = [f"{self._name}_instance* instance"]
        parameters += [
            f"{'const ' * (t.side == 'input')}{t.c_type}* {t.name}" for t in self._arguments
        ]
        start = f"int {self._name}_run("
        separator = ", " if len(parameters) <= 3 else ",\n" + " " * len(start)
        return f"{start}{separator.join(parameters)})"

    def _description(self) -> str:
        layout = self._layout
        meanings = {position: f"{{ARGUMENT, {n}}}" for n, position in enumerate(layout.arguments)}
        for number, variable in enumerate(layout.variables):
            for kind, position in (("BEFORE", variable.read), ("AFTER", variable.written)):
                if position is not None:
                    meanings[position] = f"{{VARIABLE_{kind}, {number}}}"
        tables = {
            "argument_bytes": ("size_t", [self._macro(t, "BYTES") for t in self._arguments]),
            "variables": ("struct variable", list(map(self._variable, layout.variables))),
            "bindings": ("struct binding", [meanings[n] for n in self._compiled.buffers]),
        }
        fields = {
            "plan": "PLAN",
            "input_count": len(layout.on_side("input")),
            "output_count": len(layout.on_side("output")),
            "variable_count": len(layout.variables),
            "binding_count": len(self._compiled.buffers),
            **{table: table for table, (_, rows) in tables.items() if rows},
            "arena_offset": layout.arena_offset,
            "memory_bytes": layout.memory_bytes,
        }
        texts = [_table(f"{ctype} {key}[]", rows) for key, (ctype, rows) in tables.items() if rows]
        if self._freestanding:
            size = f"sizeof(struct instance) + {layout.memory_bytes}"
            texts.append(f"static _Alignas(struct instance) char storage[{size}];\n")
            fields["storage"] = "(void*)storage"
        rows = [f".{field} = {value}" for field, value in fields.items()]
        return "\n".join([*texts, _table("struct description description", rows)])

    def _variable(self, variable: Variable) -> str:
        tensor, (first, second) = variable.tensor, variable.offsets
        initial = (
            "NULL" if variable.initial is None else f"{self._name}_weights + {variable.initial}"
        )
        if_unset = (
            f"variable {tensor.port.name!r} is read, but {self._name}_set_state has not set it"
        )
        error = c_string(if_unset) if variable.must_be_set else "NULL"
        return f"{{{tensor.bytes}, {{{first}, {second}}}, {initial}, {error}}}"

    def _ports(self) -> str:
        compiled, count = self._compiled, len(self._compiled.file.graph.inputs)
        pairs = list(zip(compiled.ports, compiled.shapes, strict=True))
        texts, fields = [], []
        for side, members in (("input", pairs[:count]), ("output", pairs[count:])):
            rows = [_port(side, number, *member) for number, member in enumerate(members)]
            texts += [_table(f"Port {side}s[]", rows)] if rows else []
            fields.append(f"{side}s, {len(rows)}" if rows else "NULL, 0")
        return "\n".join([*texts, f"const Ports ports = {{{', '.join(fields)}}};\n"])


def _port(side: str, number: int, port: Port, shape: Shape | None) -> str:
    fields = (
        f".description = {describe_port(side, number, port)}",
        f".element_size = {port.dtype.itemsize}",
        ".omissible = true" if shape is None else f".usual_dims = {c_list(shape)}",
    )
    return "{" + ",\n     ".join(fields) + "}"


def _table(declaration: str, rows: Sequence[str]) -> str:
    listed = "".join(f"    {row},\n" for row in rows)
    return f"static const {declaration} = {{\n{listed}}};\n"
