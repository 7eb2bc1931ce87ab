"""What Python programs call. Each submodule imports only what its job needs."""
