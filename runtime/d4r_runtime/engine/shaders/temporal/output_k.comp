#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// The network's controls blend the frame into the history, which gives the picture.
// An invocation is a pixel. A workgroup first loads what its pixels have in common into shared memory.

layout(local_size_x = 16, local_size_y = 16) in;

layout(binding = 0) readonly restrict buffer Parameters {
    vec2 scale, first_position, scale_again, half_scale, halves;
    vec2 motion_scale, motion_offset, per_history_texel, per_output_pixel;
    ivec2 colour_first, colour_last, depth_first, depth_last, motion_first, motion_last;
    ivec2 output_origin, output_size, grid;
    uint flags;
    float exposure, exposure_ratio, sharpness, least_weight, settled_weight, half_cells;
    float falloff_x, falloff_y, cut_weight, cut_scale;
} frame;
layout(binding = 1) uniform sampler2D colour;
layout(binding = 2) uniform sampler2D colour_history;
layout(binding = 3) uniform sampler2D luma_history;
layout(binding = 4) uniform sampler2D motion;
layout(binding = 5) uniform sampler2D depth;
layout(binding = 6, rgba16f) writeonly uniform image2D next_colour;
layout(binding = 7, r16ui) writeonly uniform uimage2D next_luma;
layout(binding = 8, rgba16f) writeonly uniform image2D next_feature;
layout(binding = 9, rgba16f) writeonly uniform image2D picture;
layout(binding = 10) readonly restrict buffer Controls { uint controls[]; };  // ten f16 values for each block
layout(binding = 11) readonly restrict buffer Tables { uvec4 filters[]; };

vec2 first_position() { return frame.first_position; }
ivec2 in_colour(ivec2 texel) { return clamp(frame.colour_first + texel, frame.colour_first, frame.colour_last); }
ivec2 in_depth(ivec2 texel) { return clamp(frame.depth_first + texel, frame.depth_first, frame.depth_last); }
ivec2 in_motion(ivec2 texel) { return clamp(frame.motion_first + texel, frame.motion_first, frame.motion_last); }

#include "colour.glsl"
#include "geometry.glsl"
#include "workgroup.glsl"
#include "history.glsl"
#include "filter.glsl"

const float16_t LEAST_CHROMA = 0.0999755859375hf, REST_OF_CHROMA = 0.89990234375hf;  // 0.1 and 0.9

ivec2 quarter(int number) {
    return ivec2(number & 1, number >> 1);
}

f16vec2 control_pair(int block, int pair) {
    return unpackFloat2x16(controls[5 * block + pair]);
}

const int TOKENS = 32;  // that a workgroup stores at a time

// The token grid can be larger than the dispatch, so the workgroups divide it among them by number.
void store_features(int own) {
    int groups = int(gl_NumWorkGroups.x * gl_NumWorkGroups.y);
    int group = int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
    for (int token = TOKENS * group + own; token < frame.grid.x * frame.grid.y; token += TOKENS * groups) {
        vec4 memory;
        [[unroll]] for (int i = 0; i < 4; ++i) {
            int block = 4 * token + i;
            memory[i] = (float(control_pair(block, 1).y) + total(vec4(control_pair(block, 2), control_pair(block, 3)))) / 5.0;
        }
        memory = is_finite(total(memory)) ? memory * inversesqrt(1.0 + dot(memory, memory)) : vec4(0.0);
        imageStore(next_feature, ivec2(token % frame.grid.x, token / frame.grid.x), truncated(memory));
    }
}

// A logistic curve that reaches 0 and 1.
float gate_of(float control) {
    float y = clamp(control / 2.0, -3.0, 3.0);
    return clamp(0.5 + 0.5 * y * (27.0 + y * y) / (27.0 + 9.0 * y * y), 0.0, 1.0);
}

int cell_of(float16_t control) {
    precise float16_t divisor = 1.0hf + abs(control);
    // It stays float16, because Mesa drops a rounding whose result goes straight back to float32.
    precise float16_t scaled = float16_t(frame.half_cells) * float16_t(float(control) / float(divisor));
    return is_finite(float(control)) ? clamp(int(roundEven(scaled)) + 8, 0, 15) : 8;
}

Filter filter_at(int index) {
    uvec4 entry = filters[index];
    f16vec2 widths = unpackFloat2x16(entry.x), shape = unpackFloat2x16(entry.y);
    float16_t gain = unpackFloat2x16(entry.z).y, base = unpackFloat2x16(entry.w).x;
    return Filter(widths.x, widths.y, shape.x, shape.y, gain, base, (entry.z & 0xFFFFu) != 0u);
}

// How much of the present frame is taken.
vec4 share_of(f16vec4 sureness, float16_t weight) {
    precise float16_t low = (weight - float16_t(frame.cut_weight)) * float16_t(frame.cut_scale);
    precise f16vec4 share = fma(sureness, f16vec4(weight - low), f16vec4(low));
    return vec4(clamp(share, 0.0hf, 1.0hf));
}

// With as much less chroma as it takes for red, green and blue not to be negative.
vec3 within_gamut(vec3 ycc) {
    float luma = max(ycc.x, 0.0), needed = max(1e-5 - ycc.z, 1e-5 + ycc.z + abs(ycc.y));
    return vec3(luma, ycc.yz * (needed <= luma ? 1.0 : luma / needed));
}

// What the 2 x 2 pixels of a block share.
struct Block {
    int first_filter;  // of their table, cell and brightness. A pixel adds how settled it is
    float gate;        // negative where they must drop their past
};
const int BLOCKS = SIDE / 2, BRIGHT = 1024;
shared Block blocks[BLOCKS * BLOCKS];

void load_block(int number) {
    ivec2 place = first_pixel() / 2 + ivec2(number % BLOCKS, number / BLOCKS);
    int index = 4 * ((place.y >> 1) * frame.grid.x + (place.x >> 1)) + (place.y & 1) * 2 + (place.x & 1);
    f16vec2 choice = control_pair(index, 0);
    float opening = float(control_pair(index, 4).y);
    bool is_number = (floatBitsToUint(opening) & 0x7FFFFFFFu) <= 0x7F800000u;
    int table = int(frame.flags >> 8 & 15u);
    int first_filter = 2048 * table + 16 * cell_of(choice.x) + cell_of(choice.y);
    blocks[number] = Block(first_filter, is_number ? gate_of(opening) : -1.0);
}

// `own` is a pixel of the workgroup, and `present` the frame's colour there.
void blend(ivec2 own, Block block, vec4 present) {
    ivec2 pixel = first_pixel() + own;
    int column = own.x, row = SIDE + own.y;
    vec2 place = vec2(pixel) + 0.5 + move_of(pixel);
    bool known = block.gate >= 0.0 && has_past(place, vec2(frame.output_size));
    // Nearly every pixel has a past. For the others, fetching one and dropping it costs less than a branch.
    place = known ? place : vec2(0.0);
    vec4 past = textureLod(colour_history, place * frame.per_history_texel, 0.0);
    vec4 old = exposed_anew(former_lumas(place));
    [[flatten]] if (!known || !is_finite(total(old) + total(past))) {
        past = vec4(0.0, 0.0, 0.0, 1.0);
        old = vec4(0.0);
    }
    block.gate = max(block.gate, 0.0);
    float weight = past.a + block.gate * (1.0 - past.a), kept = past.a + block.gate * block.gate * (1.0 - past.a);
    int settled = 2 * int(block.gate < 0.25 && weight < 0.25) + int(weight < frame.settled_weight);
    Filter chosen = filter_at(block.first_filter + 256 * settled);

    Axis a = axes[chosen.turned ? column : row], b = axes[chosen.turned ? row : column];
    vec4 fresh = present_lumas(chosen, a, b);
    if (!is_finite(total(fresh) + total(present.xyz))) {
        fresh = vec4(0.0);
        present.xyz = vec3(0.0);
    }

    f16vec4 sureness = confidence(chosen, a, b);
    vec4 lumas = old + share_of(sureness, float16_t(weight)) * (fresh - old);
    precise float16_t mean_sureness = ((sureness.x + sureness.z) + (sureness.y + sureness.w)) * 0.25hf;
    precise float16_t chroma_weight = LEAST_CHROMA + REST_OF_CHROMA * float16_t(weight);
    float share = share_of(f16vec4(mean_sureness), chroma_weight).x;
    vec3 blended = share * present.xyz + (1.0 - share) * past.xyz;
    float luma = total(lumas) / 4.0;
    blended = vec3(luma, blended.yz / max(blended.x, 1e-5) * luma);

    [[unroll]] for (int i = 0; i < 4; ++i) imageStore(next_luma, 2 * pixel + quarter(i), uvec4(encode_luma(lumas[i])));
    float next_weight = min(max(kept / (1.0 + kept), frame.least_weight), 1.0);
    imageStore(next_colour, pixel, truncated(vec4(within_gamut(blended), next_weight)));
    if (all(lessThan(pixel, frame.output_size))) {
        vec3 shown = to_rgb(blended * expansion(luma) / frame.exposure);
        imageStore(picture, frame.output_origin + pixel, truncated(vec4(shown, present.a)));
    }
}

// The small jobs go to the last invocations, since the first ones have the moves to load.
const int FOR_FEATURES = SIDE * SIDE - TOKENS, FOR_AXES = FOR_FEATURES - 2 * SIDE, FOR_BLOCKS = FOR_AXES - BLOCKS * BLOCKS;

void main() {
    int number = int(gl_LocalInvocationIndex);
    ivec2 corner = nearest_texel(vec2(first_pixel()) + 0.5) - 4;
    load_tile(corner);
    load_moves();
    if (number >= FOR_FEATURES) store_features(number - FOR_FEATURES);
    else if (number >= FOR_AXES) locate(number - FOR_AXES, corner);
    else if (number >= FOR_BLOCKS) load_block(number - FOR_BLOCKS);
    barrier();  // all that is shared is whole

    ivec2 own = ivec2(gl_LocalInvocationID.xy);
    int block = (own.y >> 1) * BLOCKS + (own.x >> 1);
    vec4 present = present_colour(axes[own.x], axes[SIDE + own.y]);
    if (present.x > 0.8) atomicOr(blocks[block].first_filter, BRIGHT);
    barrier();  // every pixel has said whether its block is bright
    blend(own, blocks[block], present);
}
