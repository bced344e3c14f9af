// The luma history: how it is stored, and the sharpening cubic that resamples it.

const float STRETCHED_FROM = 0.99;  // highlights crowd just under 1, where float16 is too coarse for them
const float STRETCH = 1000.0;

uint encode_luma(float luma) {
    float stretched = min(STRETCHED_FROM + STRETCH * (luma - STRETCHED_FROM), LARGEST_HALF);
    return packFloat2x16(f16vec2(luma < STRETCHED_FROM ? luma : stretched, 0.0));
}

vec4 decode_lumas(vec4 stored) {
    return min(stored, stored * (1.0 / STRETCH) + (STRETCHED_FROM - STRETCHED_FROM / STRETCH));
}

// Catmull-Rom, split into a linear blend of the middle taps and the detail that it adds to that.
struct Cubic {
    float blend;
    vec4 detail;
};

Cubic cubic_at(float t) {
    float first = t * t - (t + t * t * t) / 2.0, second = (1.5 * t - 2.5) * t * t + 1.0, last = (t - 1.0) * t * t / 2.0;
    float third = 1.0 - first - second - last;
    float blend = second / (second + third);
    return Cubic(blend, frame.sharpness * vec4(first, second - blend, third - 1.0 + blend, last));
}

float apply(Cubic cubic, vec4 taps) {
    return mix(taps.z, taps.y, cubic.blend) + dot(cubic.detail, clamp(taps, 0.0, 1.0));
}

// Compressed lumas of the last frame, as this frame's exposure would have compressed them.
vec4 exposed_anew(vec4 lumas) {
    vec4 scaled = frame.exposure_ratio * lumas;
    if (!HDR) return scaled;
    // Below the knee on both ways, the two curves fold into one division.
    if (frame.exposure_ratio < 10.0 && all(lessThan(lumas, vec4(0.99)))) return scaled / (1.0 - lumas + scaled);
    [[unroll]] for (int i = 0; i < 4; ++i) {
        float luma = scaled[i] * expansion(lumas[i]);
        lumas[i] = luma * compression(luma);
    }
    return lumas;
}

// The compressed luma of the four sub-pixels around a place.
vec4 former_lumas(vec2 place) {
    vec2 corner = floor(2.0 * place - 1.0), fraction = 2.0 * place - 1.0 - corner;
    Cubic across = cubic_at(fraction.x), down = cubic_at(fraction.y);

    // Nine gathers cover the 5 x 5 texels from corner - 1 on.
    float taps[6][6];
    [[unroll]] for (int i = 0; i < 9; ++i) {
        int x = 2 * (i % 3), y = 2 * (i / 3);
        vec4 quad = decode_lumas(textureGather(luma_history, (corner + vec2(x, y)) * frame.per_history_texel / 2.0));
        taps[y][x] = quad.w;
        taps[y][x + 1] = quad.z;
        taps[y + 1][x] = quad.x;
        taps[y + 1][x + 1] = quad.y;
    }

    vec4 lumas;
    [[unroll]] for (int x = 0; x < 2; ++x) {
        float rows[5];
        [[unroll]] for (int y = 0; y < 5; ++y) {
            rows[y] = apply(across, vec4(taps[y][x], taps[y][x + 1], taps[y][x + 2], taps[y][x + 3]));
        }
        [[unroll]] for (int y = 0; y < 2; ++y) {
            vec2 upper = vec2(taps[y + 1][x + 1], taps[y + 1][x + 2]), lower = vec2(taps[y + 2][x + 1], taps[y + 2][x + 2]);
            vec2 lowest = min(upper, lower), highest = max(upper, lower);
            float luma = apply(down, vec4(rows[y], rows[y + 1], rows[y + 2], rows[y + 3]));
            lumas[x + 2 * y] = min(max(luma, min(lowest.x, lowest.y)), max(highest.x, highest.y));
        }
    }
    return lumas;
}
