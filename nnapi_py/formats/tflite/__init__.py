"""The importer of .tflite and .circle files.

`reader` turns the flatbuffer into checked `records`. `importer` walks them and hands each operator
to its converter in `operators/`, which sees it as a `Call` and adds operations to the builder.
"""
