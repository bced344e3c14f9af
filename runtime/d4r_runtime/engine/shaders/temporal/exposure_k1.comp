#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
// Updates the exposure, and writes its factors into the parameters of the two stages that follow.

#include "colour.glsl"
#include "exposure.glsl"

layout(binding = 1) readonly buffer Sums { float sums[]; };
layout(binding = 2) buffer State { float now, before; };
layout(binding = 3) writeonly buffer InputParameters {
    layout(offset = 112) float exposure;
    float network_scale, exposure_ratio;
} input_stage;
layout(binding = 4) writeonly buffer OutputParameters {
    layout(offset = 148) float exposure;
    float exposure_ratio;
} output_stage;
layout(binding = 5) uniform sampler2D game_exposure;

const uint MEASURE = 1u, RESET = 2u, FROM_GAME = 4u;

float usable(float level) {
    return level > 0.0 && is_finite(level) ? level : 1.0;
}

void main() {
    float sum = 0.0;
    if ((frame.flags & MEASURE) != 0u) {
        for (uint i = gl_LocalInvocationIndex; i < frame.workgroups; i += 64u) sum += sums[i];
    }
    sum = workgroup_sum(sum);
    if (gl_LocalInvocationIndex != 0u) return;

    before = now;
    if ((frame.flags & FROM_GAME) != 0u) {
        before = usable(truncated(vec4(before)).x);
        now = usable(texelFetch(game_exposure, ivec2(0), 0).r);
    } else if ((frame.flags & MEASURE) != 0u) {
        now = usable(truncated(vec4(frame.middle_grey * exp(-sum * frame.per_point))).x);
    }
    if ((frame.flags & RESET) != 0u) before = now;

    float level = frame.game_scale * now;
    input_stage.exposure = output_stage.exposure = frame.inverse_pre_exposure * level;
    input_stage.exposure_ratio = output_stage.exposure_ratio = level / (frame.game_scale * before);
    input_stage.network_scale = 1.0;
}
