"""The operators that end a detector."""

from typing import Any

from nnapi_py.builder import Value
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.ir.enums import Op

# Our name for each option that must be there.
_FLOATS = {
    "y_scale": "scale_y",
    "x_scale": "scale_x",
    "h_scale": "scale_height",
    "w_scale": "scale_width",
    "nms_iou_threshold": "iou_threshold",
    "nms_score_threshold": "score_threshold",
}
_COUNTS = ("max_detections", "max_classes_per_detection", "num_classes")


@converts("TFLite_Detection_PostProcess", table=CUSTOM)
def _detection_postprocess(call: Call) -> list[Value]:
    options = call.custom_options(*_FLOATS, *_COUNTS, use_regular_nms=0, detections_per_class=100)
    settings: dict[str, Any] = {name: int(options[name]) for name in _COUNTS}
    settings |= {ours: float(options[theirs]) for theirs, ours in _FLOATS.items()}
    deltas, scores, anchors = map(call.real, range(3))
    found_scores, boxes, classes, count = call.builder.add_all(
        Op.DETECTION_POSTPROCESSING,
        scores,
        deltas,
        anchors,
        regular_nms=bool(options["use_regular_nms"]),
        max_detections_per_class=int(options["detections_per_class"]),
        **settings,
    )
    return [boxes, classes, found_scores, count]


@converts("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(call: Call) -> list[Value]:
    soft = call.name.endswith("5")
    indices, scores, count = call.builder.add_all(
        Op.NON_MAX_SUPPRESSION,
        call.input(0),
        call.input(1),
        call.scalar(call.indices(2)),
        call.input(3),
        call.input(4),
        call.input(5) if soft else 0.0,
    )
    return [indices, scores, count] if soft else [indices, count]
