"""Reading an ONNX file as a float network."""
