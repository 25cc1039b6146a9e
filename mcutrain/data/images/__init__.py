"""Images: picture files, IDX files, drawings and the boxes of a printed form."""
