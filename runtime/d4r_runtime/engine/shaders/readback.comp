#version 450
#extension GL_GOOGLE_include_directive : require
// For the hand-over check: shows the host what a shader sees in the network's output.

#include "common.glsl"

layout(binding = 0) readonly buffer Outputs { uint outputs[]; };
layout(binding = 1) writeonly buffer Seen { uint seen[]; };
layout(push_constant) uniform Constants { ivec2 extent; };

void main() {
    if (is_outside(extent)) return;
    int index = index_of(ivec2(gl_GlobalInvocationID.xy), extent.x);
    seen[index] = outputs[index];
}
