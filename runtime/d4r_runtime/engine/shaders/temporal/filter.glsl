// Resamples the present frame with the filter that the network has chosen for a pixel.
// All of it is float16, and each f16vec4 holds the pixel's four sub-pixels. `precise` keeps every rounding.

// A workgroup's 16 x 16 pixels reach no further than this, at any ratio and any slope up to 1.
const int TILE = 24;
shared f16vec4 tile[TILE * TILE];  // exposed and compressed Y, Co and Cg, and alpha
shared float16_t tile_lumas[TILE * TILE];

struct Filter {
    float16_t along, across, mixed, slope, gain, base;
    bool turned;
};

// Where a pixel lies in the tile, along x or y.
struct Axis {
    float16_t centre, falloff;
    f16vec4 sub_pixels;
    int stride;
};

void load_tile(ivec2 corner) {
    ivec2 reached = min(ivec2(15.0 * frame.scale + 9.05), TILE);
    for (int y = int(gl_LocalInvocationID.y); y < reached.y; y += int(gl_WorkGroupSize.y)) {
        for (int x = int(gl_LocalInvocationID.x); x < reached.x; x += int(gl_WorkGroupSize.x)) {
            vec4 texel = texelFetch(colour, in_colour(corner + ivec2(x, y)), 0);
            vec3 exposed = frame.exposure * to_ycc(texel.rgb);
            f16vec4 working = f16vec4(exposed * compression(exposed.x), texel.a);
            tile[y * TILE + x] = working;
            tile_lumas[y * TILE + x] = working.x;
        }
    }
}

void locate(ivec2 pixel, ivec2 corner, out Axis x, out Axis y) {
    f16vec2 at[3];
    [[unroll]] for (int i = 0; i < 3; ++i) {
        precise vec2 position = fma(vec2(pixel) + 0.25 * (i + 1), frame.scale, frame.first_position) - vec2(corner);
        at[i] = f16vec2(position);
    }
    x = Axis(at[1].x, float16_t(frame.falloff_x), f16vec4(at[0].x, at[2].x, at[0].x, at[2].x), 1);
    y = Axis(at[1].y, float16_t(frame.falloff_y), f16vec4(at[0].y, at[0].y, at[2].y, at[2].y), TILE);
}

// A bilinear sample at the pixel's centre.
vec4 present_colour(Axis x, Axis y) {
    f16vec2 place = f16vec2(x.centre, y.centre), first = floor(place);
    precise f16vec2 far = place - first, near = 1.0hf - far;
    precise f16vec4 weights = f16vec4(near.x, far.x, near.x, far.x) * f16vec4(near.yy, far.yy);
    int index = int(first.y) * TILE + int(first.x);
    precise f16vec4 sum = f16vec4(0.0);
    [[unroll]] for (int i = 0; i < 4; ++i) sum = fma(tile[index + i / 2 * TILE + i % 2], f16vec4(weights[i]), sum);
    return vec4(sum);
}

// Twelve taps: four steps along axis A, with three across B that follow a line through the pixel.
vec4 present_lumas(Filter f, Axis a, Axis b) {
    precise f16vec4 sum = f16vec4(0.0), weights = f16vec4(0.0);
    f16vec4 peak = f16vec4(-LARGEST_HALF), strongest = f16vec4(0.0);
    precise float16_t first = floor(a.centre) - 1.0hf;
    precise float16_t line = b.centre + (first - a.centre) * f.slope;
    [[unroll]] for (int i = 0; i < 4; ++i) {
        float16_t tap_a = first + float16_t(i), tap_b = roundEven(line) - 1.0hf;
        precise f16vec4 away_a = tap_a - a.sub_pixels, away_b = tap_b - b.sub_pixels;
        precise f16vec4 rise = away_a * f.mixed;
        precise f16vec4 part = fma(away_b, rise, away_a * away_a * f.along);
        // The limit keeps a table with a steeper slope inside the tile.
        int index = int(tap_a) * a.stride + clamp(int(tap_b), 0, TILE - 3) * b.stride;
        [[unroll]] for (int j = 0; j < 3; ++j) {
            f16vec4 tap = f16vec4(tile_lumas[index + j * b.stride]);
            precise f16vec4 exponent = fma(away_b * away_b, f16vec4(f.across), part);
            f16vec4 weight = exp2(exponent);
            sum = fma(weight, tap, sum);
            weights += weight;
            strongest = mix(strongest, tap, greaterThanEqual(exponent, peak));
            peak = max(peak, exponent);
            away_b += 1.0hf;
            part += rise;
        }
        line += f.slope;
    }
    // In float32, where the reciprocal of a faint weight does not overflow.
    f16vec4 mean = f16vec4(vec4(sum) / vec4(weights));
    return vec4(mix(mean, strongest, lessThan(peak, f16vec4(-12.0))));
}

f16vec4 closeness(f16vec4 away, Axis axis) {
    return clamp(fma(abs(away), f16vec4(axis.falloff), f16vec4(4.5)), 0.0hf, 1.0hf);
}

// Whether a sample fell within about a quarter of an output pixel of each sub-pixel.
f16vec4 confidence(Filter f, Axis a, Axis b) {
    precise f16vec4 away_a = roundEven(a.sub_pixels) - a.sub_pixels;
    precise f16vec4 line = fma(away_a, f16vec4(f.slope), b.sub_pixels);
    precise f16vec4 result = fma(closeness(away_a, a), f16vec4(f.gain), f16vec4(f.base)) * closeness(roundEven(line) - line, b);
    return result;
}
