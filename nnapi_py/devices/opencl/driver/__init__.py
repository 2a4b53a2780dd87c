"""Everything that calls OpenCL. Import these modules only after `host.import_pyopencl`."""
