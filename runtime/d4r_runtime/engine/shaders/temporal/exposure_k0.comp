#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Measures the frame. A workgroup adds up the logarithms of 32 x 32 lumas.

#include "colour.glsl"
#include "exposure.glsl"

layout(binding = 1) uniform sampler2D colour;
layout(binding = 2) writeonly buffer Sums { float sums[]; };

void main() {
    ivec2 first = 32 * ivec2(gl_WorkGroupID.xy) + ivec2(gl_LocalInvocationIndex % 32u, gl_LocalInvocationIndex / 32u);
    ivec2 last = frame.points - 1;
    float sum = 0.0;
    [[unroll]] for (int row = 0; row < 32; row += 2) {
        ivec2 point = first + ivec2(0, row);
        ivec2 texel = (2 * min(point, last) * (frame.render - 1) + last) / (2 * last);
        vec3 c = texelFetch(colour, frame.colour_origin + texel, 0).rgb;
        float luma = (c.r / 4.0 + c.g / 2.0 + c.b / 4.0) * frame.inverse_pre_exposure;
        if (all(lessThanEqual(point, last)) && luma > 0.0 && is_finite(luma)) sum += log(luma + 1e-6);
    }
    sum = workgroup_sum(sum);
    if (gl_LocalInvocationIndex == 0u) sums[gl_WorkGroupID.y * frame.workgroups_across + gl_WorkGroupID.x] = sum;
}
