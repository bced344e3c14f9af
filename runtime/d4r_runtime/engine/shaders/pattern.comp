#version 450
#extension GL_GOOGLE_include_directive : require
// Test tokens for the hand-over check: hashed words, masked to ordinary f16 or e4m3 values.

#include "common.glsl"

layout(binding = 0) writeonly buffer Tokens { uint tokens[]; };
layout(push_constant) uniform Constants { ivec2 extent; uint seed; uint random_bits; uint fixed_bits; };

void main() {
    if (is_outside(extent)) return;
    int index = index_of(ivec2(gl_GlobalInvocationID.xy), extent.x);

    uint hash = (uint(index) + seed) * 0x9E3779B1u;
    hash = (hash ^ (hash >> 15)) * 0x85EBCA77u;
    tokens[index] = ((hash ^ (hash >> 13)) & random_bits) | fixed_bits;
}
