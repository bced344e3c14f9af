// The luma history: how it is stored, and the sharpening cubic that resamples it.

const float STRETCHED_FROM = 0.99;  // highlights crowd just under 1, where float16 is too coarse for them
const float STRETCH = 1000.0;

uint encode_luma(float luma) {
    float stretched = min(STRETCHED_FROM + STRETCH * (luma - STRETCHED_FROM), LARGEST_HALF);
    return packFloat2x16(f16vec2(max(luma, stretched), 0.0));
}

float decode_luma(float stored) {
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

vec4 four(float row[6], int first) {
    return vec4(row[first], row[first + 1], row[first + 2], row[first + 3]);
}

// The compressed luma of the four sub-pixels around a place.
vec4 former_lumas(vec2 place) {
    vec2 corner = floor(2.0 * place - 1.0), fraction = 2.0 * place - 1.0 - corner;
    Cubic across = cubic_at(fraction.x), down = cubic_at(fraction.y);

    // Nine gathers cover the 5 x 5 texels from corner - 1 on.
    float taps[6][6];
    [[unroll]] for (int i = 0; i < 9; ++i) {
        int x = 2 * (i % 3), y = 2 * (i / 3);
        vec4 quad = textureGather(luma_history, (corner + vec2(x, y)) * frame.per_history_texel / 2.0);
        taps[y][x] = quad.w;
        taps[y][x + 1] = quad.z;
        taps[y + 1][x] = quad.x;
        taps[y + 1][x + 1] = quad.y;
    }

    // As bits, a negative luma is larger than any other.
    uint largest = 0u;
    [[unroll]] for (int i = 0; i < 25; ++i) largest = max(largest, floatBitsToUint(taps[i / 5][i % 5]));
    float rows[2][5];
    [[dont_flatten]] if (largest < floatBitsToUint(STRETCHED_FROM)) {
        // Away from highlights there is nothing to decode or to limit, which halves the work.
        vec4 weights = across.detail + vec4(0.0, across.blend, 1.0 - across.blend, 0.0);
        [[unroll]] for (int i = 0; i < 10; ++i) rows[i / 5][i % 5] = dot(weights, four(taps[i % 5], i / 5));
    } else {
        [[unroll]] for (int i = 0; i < 25; ++i) taps[i / 5][i % 5] = decode_luma(taps[i / 5][i % 5]);
        [[unroll]] for (int i = 0; i < 10; ++i) rows[i / 5][i % 5] = apply(across, four(taps[i % 5], i / 5));
    }

    vec4 lumas;
    [[unroll]] for (int i = 0; i < 4; ++i) {
        int x = i % 2, y = i / 2;
        vec2 upper = four(taps[y + 1], x).yz, lower = four(taps[y + 2], x).yz;
        vec2 lowest = min(upper, lower), highest = max(upper, lower);
        float luma = apply(down, vec4(rows[x][y], rows[x][y + 1], rows[x][y + 2], rows[x][y + 3]));
        lumas[i] = min(max(luma, min(lowest.x, lowest.y)), max(highest.x, highest.y));
    }
    return lumas;
}
