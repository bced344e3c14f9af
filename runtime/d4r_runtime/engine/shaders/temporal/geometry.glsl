// Where an output pixel lies in the frame, and where it was in the last one.
// The shader first declares the block `frame`, the planes `depth` and `motion`, and these:
//   vec2 first_position()   the render texel index of output position 0
//   ivec2 in_depth(ivec2), in_motion(ivec2)   a texel of the frame, as one of that plane

const uint RESET = 1u, REGULAR_DEPTH = 2u, DISPLAY_MOTION = 4u;

bool has(uint flag) {
    return (frame.flags & flag) != 0u;
}

// Common jitters put positions exactly between two texels, so every driver must round alike: no fusing.
ivec2 nearest_texel(vec2 place) {
    precise vec2 position = place * frame.scale + first_position();
    precise vec2 outward = position + mix(vec2(0.5), vec2(-0.5), lessThan(position, vec2(0.0)));
    return ivec2(outward);
}

float nearness(ivec2 texel) {
    float value = texelFetch(depth, in_depth(texel), 0).r;
    return has(REGULAR_DEPTH) ? -value : value;
}

// At an edge in depth, the neighbour on the nearest surface. Anywhere else, the texel itself.
ivec2 foremost_texel(ivec2 texel) {
    const ivec2 DIAGONALS[4] = ivec2[](ivec2(-1, -1), ivec2(1, -1), ivec2(-1, 1), ivec2(1, 1));
    float foremost = nearness(texel);
    vec4 around;
    [[unroll]] for (int i = 0; i < 4; ++i) around[i] = nearness(texel + DIAGONALS[i]);
    precise vec2 smooth_depths = (around.xy + around.wz) / 2.0 - 0.001 * abs(foremost);
    if (!any(lessThan(vec2(foremost), smooth_depths))) return texel;
    ivec2 chosen = texel;
    [[unroll]] for (int i = 0; i < 4; ++i) {
        if (around[i] > foremost) {
            foremost = around[i];
            chosen = texel + DIAGONALS[i];
        }
    }
    return chosen;
}

ivec2 motion_texel(ivec2 pixel) {
    return has(DISPLAY_MOTION) ? pixel : nearest_texel(vec2(pixel) + 0.5);
}

// In output pixels, of those whose `motion_texel` this is.
vec2 displacement(ivec2 texel) {
    // Most texels keep their own vector, so it is fetched without waiting for the depths.
    vec2 vector = texelFetch(motion, in_motion(texel), 0).xy;
    ivec2 chosen = has(DISPLAY_MOTION) ? texel : foremost_texel(texel);
    [[dont_flatten]] if (chosen != texel) vector = texelFetch(motion, in_motion(chosen), 0).xy;
    precise vec2 move = frame.motion_scale * (vector + frame.motion_offset);
    return move;
}

bool has_past(vec2 place, vec2 output_size) {
    bool inside = all(greaterThanEqual(place, vec2(0.0))) && all(lessThanEqual(place, output_size));
    return inside && is_finite(place.x + place.y) && !has(RESET);
}
