#version 450
#extension GL_GOOGLE_include_directive : require
// Frame to tokens. One invocation writes the four f16 values of one pixel, over the whole token grid.

#include "common.glsl"
#include "frame.glsl"

layout(binding = 1) writeonly buffer Tokens { uvec2 tokens[]; };
layout(push_constant) uniform Constants { ivec2 extent; ivec2 frame_size; };

const float LUMA_GAIN = 32.0;
const float CHROMA_GAIN = 16.0;

float luma_at(ivec2 pixel) {
    return dot(colour_at(pixel, frame_size), LUMA);
}

// A token's upper pixels carry the slopes of blue - luma, and its lower ones those of red - luma.
// The left one has the slope across, and the right one the slope down.
float chroma_slope(ivec2 pixel) {
    ivec2 place = pixel % 2;
    ivec2 corner = pixel - place;
    vec3 rising = colour_at(corner + ivec2(1, 0), frame_size) - colour_at(corner + ivec2(0, 1), frame_size);
    vec3 falling = colour_at(corner + ivec2(1, 1), frame_size) - colour_at(corner, frame_size);
    vec3 slope = place.x == 0 ? falling + rising : falling - rising;
    return (place.y == 0 ? slope.b : slope.r) - dot(slope, LUMA);
}

void main() {
    if (is_outside(extent)) return;
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);

    float above = luma_at(pixel - ivec2(0, 1)), below = luma_at(pixel + ivec2(0, 1));
    float left = luma_at(pixel - ivec2(1, 0)), right = luma_at(pixel + ivec2(1, 0));
    float peak = luma_at(pixel) - (above + below + left + right) / 4.0;
    vec4 values = vec4(LUMA_GAIN * vec3(right - left, below - above, peak), CHROMA_GAIN * chroma_slope(pixel));
    tokens[slot_of(pixel, extent.x / 2)] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
}
