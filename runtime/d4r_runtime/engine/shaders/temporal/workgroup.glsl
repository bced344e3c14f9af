// The output pixels of a workgroup, and their displacements, which it finds once for all that share one.

const int SIDE = int(gl_WorkGroupSize.x);

shared vec2 moves[SIDE + 1][SIDE + 1];  // by `motion_texel`, from that of the first pixel

ivec2 first_pixel() {
    return SIDE * ivec2(gl_WorkGroupID.xy);
}

// How many texels can be nearest to the workgroup's pixels, along each axis.
ivec2 texels_covered() {
    return ivec2(float(SIDE - 1) * frame.scale + 2.05);
}

void load_moves() {
    ivec2 first = motion_texel(first_pixel()), size = has(DISPLAY_MOTION) ? ivec2(SIDE) : texels_covered();
    for (int number = int(gl_LocalInvocationIndex); number < size.x * size.y; number += SIDE * SIDE) {
        int y = int((float(number) + 0.5) / float(size.x));  // much quicker than an integer division
        int x = number - y * size.x;
        moves[y][x] = displacement(first + ivec2(x, y));
    }
}

vec2 move_of(ivec2 pixel) {
    ivec2 place = motion_texel(pixel) - motion_texel(first_pixel());
    return moves[place.y][place.x];
}
