"""Models in and out: the builder, .tflite and .circle import, and export to C."""
