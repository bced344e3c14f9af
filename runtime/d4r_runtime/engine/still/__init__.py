"""The stages that double a still picture, and the open model that was trained for them."""
