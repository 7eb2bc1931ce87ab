"""One module per format family. Each has `read(path, options) -> Scan`."""
