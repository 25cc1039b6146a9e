"""Tables: reading them from files and arrays, and telling what each column is."""
