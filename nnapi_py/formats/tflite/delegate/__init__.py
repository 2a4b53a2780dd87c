"""What TensorFlow Lite 2.17's NNAPI delegate does with a file, worked out without running it.

`planning` follows the delegate's stages. It stops at a tensor that is `dynamic`, holds each
operator to `rules`, groups the rest into `partitions`, and has `translation` build the NNAPI model
of each, which the runtime or the accelerators may yet refuse. None of it needs the importer.
"""
