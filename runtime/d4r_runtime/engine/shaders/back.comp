#version 450
#extension GL_GOOGLE_include_directive : require
// Network output to picture. One invocation interpolates one pixel to 2x2, and corrects those four.

#include "common.glsl"
#include "frame.glsl"

layout(binding = 1) readonly buffer Outputs { uint outputs[]; };  // ten f16 values for each pixel
layout(binding = 2) writeonly buffer Picture { uvec2 picture[]; };  // two pixels of 8 bits, or one of 16
layout(push_constant) uniform Constants { ivec2 extent; int token_columns; };

const float CORRECTION_GAIN = 1.0 / 16.0;
const float SLOPE_TAPS[5] = float[](3.0 / 128.0, -22.0 / 128.0, 0.0, 22.0 / 128.0, -3.0 / 128.0);
const vec3 BLUE_AXIS = vec3(0.0, -LUMA.b / LUMA.g, 1.0);
const vec3 RED_AXIS = vec3(1.0, -LUMA.r / LUMA.g, 0.0);

// A value that left f16's range must not blot the picture: it corrects nothing.
vec2 finite_pair(uint word) {
    bvec2 is_finite = notEqual(uvec2(word, word >> 16) & 0x7C00u, uvec2(0x7C00u));
    return CORRECTION_GAIN * mix(vec2(0.0), unpackHalf2x16(word), is_finite);
}

void store_pair(int index, vec4 left, vec4 right) {
    if (SIXTEEN_BITS) {
        picture[2 * index] = uvec2(packUnorm2x16(left.rg), packUnorm2x16(left.ba));
        picture[2 * index + 1] = uvec2(packUnorm2x16(right.rg), packUnorm2x16(right.ba));
    } else {
        picture[index] = uvec2(packUnorm4x8(left), packUnorm4x8(right));
    }
}

void main() {
    if (is_outside(extent)) return;
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);

    // The columns are the colour's slopes within the pixel: across, down and diagonal.
    mat3 slopes = mat3(0.0);
    for (int y = 0; y < 5; ++y) {
        vec3 across = vec3(0.0);
        for (int x = 0; x < 5; ++x) across += SLOPE_TAPS[x] * colour_at(pixel + ivec2(x, y) - 2, extent);
        if (y == 2) slopes[0] = across;
        slopes[1] += SLOPE_TAPS[y] * colour_at(pixel + ivec2(0, y - 2), extent);
        slopes[2] += SLOPE_TAPS[y] * across;
    }

    int first = 5 * slot_of(pixel, token_columns);
    vec2 pairs[5];
    for (int pair = 0; pair < 5; ++pair) pairs[pair] = finite_pair(outputs[first + pair]);
    slopes += outerProduct(BLUE_AXIS, vec3(pairs[2], pairs[3].x) / 2.0);
    slopes += outerProduct(RED_AXIS, vec3(pairs[3].y, pairs[4]) / 2.0);

    vec3 centre = colour_at(pixel, extent);
    for (int row = 0; row < 2; ++row) {
        float down = 2.0 * row - 1.0;
        vec3 left = centre + slopes * vec3(-1.0, down, -down) + pairs[row].x;
        vec3 right = centre + slopes * vec3(1.0, down, down) + pairs[row].y;
        store_pair(index_of(ivec2(pixel.x, 2 * pixel.y + row), extent.x), vec4(left, 1.0), vec4(right, 1.0));
    }
}
