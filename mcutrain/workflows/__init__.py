"""Jobs that span several layers."""
