"""From a `Model` to source code: kernel choice, weight packing and rendering."""
