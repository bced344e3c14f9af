#version 450
#extension GL_GOOGLE_include_directive : require
// Frame to tokens. One invocation writes the four f16 values of one pixel, over the whole token grid.

#include "common.glsl"
#include "frame.glsl"

layout(binding = 1) writeonly buffer Tokens { uvec2 tokens[]; };
layout(push_constant) uniform Constants { ivec2 extent; ivec2 frame_size; };

const float COLOUR_GAIN = 2.0;
const float DETAIL_GAIN = 8.0;

float luma_at(ivec2 pixel) {
    return dot(colour_at(pixel, frame_size), LUMA);
}

void main() {
    if (is_outside(extent)) return;
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);

    vec3 colour = colour_at(pixel, frame_size);
    float luma = dot(colour, LUMA);
    float around = (luma_at(pixel - ivec2(0, 1)) + luma_at(pixel + ivec2(0, 1))
                  + luma_at(pixel - ivec2(1, 0)) + luma_at(pixel + ivec2(1, 0))) / 4.0;
    vec4 values = vec4(COLOUR_GAIN * vec3(luma - 0.5, colour.b - luma, colour.r - luma),
                       DETAIL_GAIN * (luma - around));
    tokens[slot_of(pixel, extent.x / 2)] = uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw));
}
