"""The stages in NumPy: what the shaders must compute. Each module has its twin in `shaders/temporal`.

Arithmetic is float32, and `nearest` marks each rounding to float16. Frames have passed `completed`.
"""
