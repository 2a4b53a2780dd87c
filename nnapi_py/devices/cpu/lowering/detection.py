"""Non-max suppression, alone and as the last stage of a single-shot detector."""

from nnapi_py.devices.cpu.lowering.rules import lowers
from nnapi_py.devices.cpu.lowering.values import Values
from nnapi_py.devices.cpu.program import Kernel, Work
from nnapi_py.devices.cpu.steps import layouts
from nnapi_py.devices.cpu.steps.any_type import INDEX
from nnapi_py.devices.cpu.steps.copying import copy
from nnapi_py.devices.cpu.units import Unit
from nnapi_py.devices.cpu.views import FLOAT, View
from nnapi_py.ir.enums import Op, Type
from nnapi_py.ir.graph import Dialect
from nnapi_py.operations.signature import FLOATS

DETECTION = Kernel("detection", "struct detection", exact=True)
CHECK_ANCHORS = Kernel("check_anchors", "struct detection", exact=True)
SUPPRESSION = Kernel("suppression", "struct suppression", exact=True)

_SCRATCH_PER_BOX = 40
_CORNERS = 4


def _dense(values: Values, unit: Unit, *names: str) -> list[View]:
    return [layouts.as_dense(values.program, values[unit.args[name]]) for name in names]


@lowers(Op.DETECTION_POSTPROCESSING, FLOATS)
def detect(values: Values, unit: Unit) -> list[View]:
    program, params, given_classes = values.program, unit.params, unit.args.get("num_classes")
    scores, deltas, anchors = _dense(values, unit, "scores", "deltas", "anchors")
    (batches, count, width), rows = scores.shape, params.rows
    classes, counts_boxes = given_classes or width - 1, given_classes and not params.regular_nms
    if unit.args["anchors"].value is None:
        problem = "has a wrong anchor {}; it must be finite, with no negative size"
        failure = unit.failure("anchors", problem)
        program.emit(CHECK_ANCHORS, {}, Work(count, 8 * count), failure, input=anchors)
    shared = "delta_scales score_threshold iou_threshold max_detections max_classes max_per_class"
    fields = {name: getattr(params, name) for name in shared.split()} | {
        "anchors": count,
        "delta_width": deltas.shape[2],
        "score_width": width,
        "classes": classes,
        "by_class": params.regular_nms,
        "android_ties": params.dialect is Dialect.ANDROID,
        "rows": rows,
        "rows_per_count": params.max_classes if counts_boxes else 1,
        "first_label": unit.args["background_in_labels"],
    }
    found = program.plain((batches, (1 + _CORNERS) * rows), FLOAT)
    labels = program.plain((batches, rows + 1), INDEX)
    work = Work(batches, scores.size, _SCRATCH_PER_BOX * max(count, classes))
    operands = {"input": scores, "second": deltas, "third": anchors}
    program.emit(DETECTION, fields, work, output=found, second_output=labels, **operands)
    return [
        found.sliced(1, 0, rows),
        found.sliced(1, rows, _CORNERS * rows),
        labels.sliced(1, 0, rows),
        labels.sliced(1, rows, 1),
    ]


@lowers(Op.NON_MAX_SUPPRESSION, frozenset({Type.TENSOR_FLOAT32}))
def suppress(values: Values, unit: Unit) -> list[View]:
    program, limit = values.program, unit.args["limit"]
    boxes, scores = _dense(values, unit, "boxes", "scores")
    settings = program.plain((3,), FLOAT)
    for place, view in enumerate(_dense(values, unit, "iou_threshold", "score_threshold", "sigma")):
        copy(program, layouts.reshaped(program, view, (1,)), settings.sliced(0, place, 1))
    indices, found = program.plain((limit + 1,), INDEX), program.plain((limit,), FLOAT)
    operands = {"input": boxes, "second": scores, "third": settings}
    program.emit(
        SUPPRESSION,
        {"boxes": scores.size, "limit": limit},
        Work(1, 50 * scores.size, _SCRATCH_PER_BOX * scores.size),
        unit.failure("sigma", "is negative or NaN; it must be 0 or more"),
        output=indices,
        second_output=found,
        **operands,
    )
    return [indices.sliced(0, 0, limit), found, indices.sliced(0, limit, 1)]
