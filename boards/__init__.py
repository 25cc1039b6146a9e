"""Board files, shipped inside the package as `mcutrain._boards`."""
