// Every shader runs once for each point of a 2D extent, which its push constants start with.
// Buffers are 32-bit words, so no optional Vulkan feature is needed.

layout(local_size_x = 16, local_size_y = 8) in;

bool is_outside(ivec2 extent) {
    return any(greaterThanEqual(ivec2(gl_GlobalInvocationID.xy), extent));
}

int index_of(ivec2 point, int width) {
    return point.y * width + point.x;
}
