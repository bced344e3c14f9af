#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// A frame and the history become tokens. An invocation writes the four values of one block of 2 x 2 pixels.

layout(local_size_x = 16, local_size_y = 16) in;

layout(binding = 0) readonly restrict buffer Parameters {
    vec2 scale, jitter, motion_scale, motion_offset, per_history_texel, per_output_pixel, per_grid_pixel;
    ivec2 colour_origin, colour_last, depth_origin, depth_last, motion_origin, motion_last;
    int token_columns;
    uint flags;
    float exposure, network_scale, exposure_ratio, least_compression;
} frame;
layout(binding = 1) uniform sampler2D colour;
layout(binding = 2) uniform sampler2D colour_history;
layout(binding = 3) uniform sampler2D motion;
layout(binding = 4) uniform sampler2D depth;
layout(binding = 5) uniform sampler2D feature_history;
layout(binding = 6) writeonly restrict buffer Tokens { uvec2 tokens[]; };  // four f16 values for each block

vec2 first_position() { return frame.jitter - 0.5; }
ivec2 in_depth(ivec2 texel) { return frame.depth_origin + clamp(texel, ivec2(0), frame.depth_last); }
ivec2 in_motion(ivec2 texel) { return frame.motion_origin + clamp(texel, ivec2(0), frame.motion_last); }

#include "colour.glsl"
#include "geometry.glsl"

shared vec4 features[16][16];

vec3 colour_at(ivec2 texel) {
    ivec2 place = frame.colour_origin + clamp(texel, ivec2(0), frame.colour_last);
    return frame.exposure * to_ycc(texelFetch(colour, place, 0).rgb);
}

vec3 former_colour(vec2 place) {
    vec3 stored = textureLod(colour_history, place * frame.per_history_texel, 0.0).xyz;
    return frame.exposure_ratio * stored * expansion(stored.x);
}

vec3 perceptual(vec3 ycc) {
    float luma = max(ycc.x, 0.0);
    precise vec3 seen = ycc * (HDR ? log(1.0 + 12.0 * luma) / (luma + 1e-6) : 1.0 + 3.0 * ycc.x);
    return seen;
}

float tone(float luma) {
    if (!is_finite(luma)) return float(luma > 0.0);
    float linear = HDR ? frame.network_scale * luma : luma / max(1.0 - luma, 0.2);
    float shown = clamp(linear * max(1.0 / (1.0 + linear), frame.least_compression), 0.0, 1.0);
    return shown > 0.0031308 ? 1.055 * pow(shown, 1.0 / 2.4) - 0.055 : 12.92 * shown;
}

// The 3 x 3 colours around a texel, as they are perceived.
struct Surroundings {
    vec3 middle, span;
};

Surroundings surroundings_of(ivec2 texel) {
    vec3 mean = vec3(0.0), lowest = vec3(1e30), highest = vec3(-1e30);
    [[unroll]] for (int i = 0; i < 9; ++i) {
        vec3 c = colour_at(texel + ivec2(i % 3, i / 3) - 1);
        mean += HDR ? c * max(1.0 / (1.0 + c.x), frame.least_compression) : c;
        vec3 seen = perceptual(c);
        lowest = min(lowest, seen);
        highest = max(highest, seen);
    }
    mean /= 9.0;
    if (HDR) mean /= max(1.0 - mean.x, frame.least_compression);
    return Surroundings(perceptual(mean), highest - lowest);
}

// How far the block's four former colours lie outside them.
float mismatch(Surroundings around, vec3 past[4]) {
    vec3 weights = vec3(2.0, 0.5, 0.5) / (1.0 + 8.0 * around.span);
    float sum = 0.0, everything = total(around.span);
    [[unroll]] for (int i = 0; i < 4; ++i) {
        vec3 apart = abs(around.middle - perceptual(past[i]));
        sum += min(dot(max(apart - around.span / 2.0, 0.0), weights), 1.0);
        everything += total(apart);
    }
    return is_finite(everything) ? sum / 4.0 : 0.0;
}

// Of a block's four pixels. Those that are nearest to the same texel share the fetches.
vec2[4] moves_of(ivec2 corner) {
    ivec2 first = motion_texel(corner), last = motion_texel(corner + 1);
    vec2 moves[4];
    moves[0] = moves[1] = displacement(first);
    [[dont_flatten]] if (last.x != first.x) moves[1] = displacement(ivec2(last.x, first.y));
    moves[2] = moves[0];
    moves[3] = moves[1];
    [[dont_flatten]] if (last.y != first.y) {
        moves[2] = moves[3] = displacement(ivec2(first.x, last.y));
        [[dont_flatten]] if (last.x != first.x) moves[3] = displacement(last);
    }
    return moves;
}

void main() {
    ivec2 block = ivec2(gl_GlobalInvocationID.xy), token = block / 2, within = block % 2;
    ivec2 corner = 2 * block;
    ivec2 sampled = ivec2(1 - within.y, within.x);  // the four blocks' sample pixels make a rotated grid
    vec2 output_size = round(1.0 / frame.per_output_pixel);

    Surroundings around = surroundings_of(nearest_texel(vec2(corner + 1)));
    vec2 moves[4] = moves_of(corner), places[4], sampled_move;
    bool known = true;
    [[unroll]] for (int i = 0; i < 4; ++i) {
        ivec2 offset = ivec2(i % 2, i / 2);
        if (offset == sampled) sampled_move = moves[i];
        places[i] = vec2(corner + offset) + 0.5 + moves[i];
        known = known && has_past(places[i], output_size);
    }

    vec4 values = vec4(vec2(tone(colour_at(nearest_texel(vec2(corner + sampled) + 0.5)).x)), 0.0, 0.0);
    vec4 feature = vec4(0.0);
    if (known) {
        vec3 past[4];
        float sampled_luma;
        [[unroll]] for (int i = 0; i < 4; ++i) {
            past[i] = former_colour(places[i]);
            if (ivec2(i % 2, i / 2) == sampled) sampled_luma = past[i].x;
        }
        values.y = tone(sampled_luma);
        values.w = mismatch(around, past);
        feature = textureLod(feature_history, (vec2(4 * token + 2) + sampled_move) * frame.per_grid_pixel, 0.0);
    }

    uvec2 own = gl_LocalInvocationID.xy, first = own & ~1u;
    features[own.y][own.x] = feature;
    barrier();  // a token's four blocks have written their features
    int number = within.x + 2 * within.y;
    float memory = 0.0;
    [[unroll]] for (int i = 0; i < 4; ++i) memory += features[first.y + i / 2][first.x + i % 2][number];
    if (is_finite(memory)) values.z = memory / 4.0;

    f16vec4 rounded = f16vec4(values);
    tokens[4 * (token.y * frame.token_columns + token.x) + number] =
        uvec2(packFloat2x16(rounded.xy), packFloat2x16(rounded.zw));
}
