"""The importer of .tflite and .circle files.

`reader` turns the flatbuffer into checked `records`. `importer` walks them and hands each operator
to its converter in `operators/`, which computes on `Term`s with the help of `algebra` and `views`.
"""
