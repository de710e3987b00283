"""ONNX models with Ascend's nodes, loaded and converted."""
