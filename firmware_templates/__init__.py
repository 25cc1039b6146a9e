"""Templates of all device code, shipped inside the package as `mcutrain._templates`."""
