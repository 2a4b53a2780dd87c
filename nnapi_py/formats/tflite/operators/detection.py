"""The custom operator that ends every single-shot detector."""

import struct
from typing import Any

from flatbuffers import flexbuffers

from nnapi_py.formats.tflite import views
from nnapi_py.formats.tflite.call import CUSTOM, Call, converts
from nnapi_py.formats.tflite.records import Unsupported
from nnapi_py.formats.tflite.term import Term
from nnapi_py.ir.enums import Op

_MAX_OPTION_BYTES = 4096
# NNAPI's name for each option that must be there.
_FLOATS = {
    "y_scale": "scale_y",
    "x_scale": "scale_x",
    "h_scale": "scale_height",
    "w_scale": "scale_width",
    "nms_iou_threshold": "iou_threshold",
}


def _options(call: Call) -> dict[str, Any]:
    """They are a FlexBuffers map of numbers."""
    content = call.custom_options()
    try:
        entries = flexbuffers.GetRoot(content).AsMap
        if len(content) > _MAX_OPTION_BYTES or len(entries) > len(content):
            raise ValueError
        pairs = zip(entries.Keys, entries.Values, strict=False)
        return {key.AsKey: each.Value for key, each in pairs if each.IsNumeric or each.IsBool}
    except (struct.error, LookupError, TypeError, ValueError):
        raise Unsupported("its options are damaged") from None


@converts("TFLite_Detection_PostProcess", table=CUSTOM)
def _detection_postprocess(call: Call) -> list[Term]:
    options = _options(call)
    deltas, scores, anchors = (call.real(position) for position in range(3))
    if scores.size_of(2) == options["num_classes"]:
        # NNAPI always skips a first class, the background.
        scores = views.pad(scores, [(0, 0), (0, 0), (1, 0)])
    if (threshold := options["nms_score_threshold"]) < 0:  # NNAPI has no such threshold.
        call.note("detections whose score is below 0 are left out")
    found_scores, boxes, classes, count = call.scope.apply_all(
        Op.DETECTION_POSTPROCESSING,
        scores,
        deltas,
        anchors,
        score_threshold=max(float(threshold), 0.0),
        regular_nms=bool(options.get("use_regular_nms")),
        max_detections=int(options["max_detections"]),
        max_classes_per_detection=int(options["max_classes_per_detection"]),
        max_detections_per_class=int(options.get("detections_per_class", 100)),
        **{ours: options[theirs] for theirs, ours in _FLOATS.items()},
    )
    return [boxes, classes, found_scores, count]
