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

// Where a column or a row of pixels lies in the tile.
struct Axis {
    f16vec4 sub_pixels;
    float16_t centre, fraction, falloff;
    int first, stride;  // in the tile: the texel before the centre, and the step to the next
    int loaded;         // how many texels the tile holds this way
};
shared Axis axes[2 * SIDE];  // the columns, then the rows

ivec2 texels_reached() {
    return min(texels_covered() + 7, TILE);
}

void load_tile(ivec2 corner) {
    ivec2 reached = texels_reached();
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

void locate(int number, ivec2 corner) {
    bool is_row = number >= SIDE;
    vec2 pixel = vec2(first_pixel() + (number & (SIDE - 1)));
    f16vec3 at;
    [[unroll]] for (int i = 0; i < 3; ++i) {
        precise vec2 position = fma(pixel + 0.25 * (i + 1), frame.scale, frame.first_position) - vec2(corner);
        at[i] = float16_t(is_row ? position.y : position.x);
    }
    int stride = is_row ? TILE : 1;
    float16_t falloff = float16_t(is_row ? frame.falloff_y : frame.falloff_x);
    // Without `floor`, Mesa makes the integer from the position before it was rounded to float16.
    float16_t whole = floor(at.y);
    int loaded = is_row ? texels_reached().y : texels_reached().x;
    axes[number] = Axis(is_row ? at.xxzz : at.xzxz, at.y, at.y - whole, falloff, int(whole) * stride, stride, loaded);
}

// A bilinear sample at the pixel's centre.
vec4 present_colour(Axis x, Axis y) {
    precise f16vec2 far = f16vec2(x.fraction, y.fraction), near = 1.0hf - far;
    precise f16vec4 weights = f16vec4(near.x, far.x, near.x, far.x) * f16vec4(near.yy, far.yy);
    int index = x.first + y.first;
    precise f16vec4 sum = f16vec4(0.0);
    [[unroll]] for (int i = 0; i < 4; ++i) sum = fma(tile[index + i / 2 * TILE + i % 2], f16vec4(weights[i]), sum);
    return vec4(sum);
}

// From 1024 to 2048, float16 has only whole numbers. A GPU adds two values at once, but rounds one at a time.
const float16_t WHOLE = 1536.0hf;

f16vec4 rounded(f16vec4 values) {
    precise f16vec4 result = (values + WHOLE) - WHOLE;
    return result;
}

struct Taps {
    f16vec4 sum, weights;    // of the lumas and of their weights
    f16vec4 peak, strongest;  // the largest exponent, and the last luma that has it
};

// Twelve taps: four steps along axis A, with three across B that follow a line through the pixel.
Taps weigh_taps(Filter f, Axis a, Axis b) {
    precise Taps taps = Taps(f16vec4(0.0), f16vec4(0.0), f16vec4(-LARGEST_HALF), f16vec4(0.0));
    precise float16_t first = a.centre - a.fraction - 1.0hf;
    precise f16vec4 line = f16vec4(b.centre + (first - a.centre) * f.slope);
    [[unroll]] for (int i = 1; i < 4; ++i) line[i] = line[i - 1] + f.slope;
    f16vec4 first_b = rounded(line) - 1.0hf;
    [[unroll]] for (int i = 0; i < 4; ++i) {
        precise f16vec4 away_a = first + float16_t(i) - a.sub_pixels, away_b = first_b[i] - b.sub_pixels;
        precise f16vec4 rise = away_a * f.mixed;
        precise f16vec4 part = fma(away_b, rise, away_a * away_a * f.along);
        // The limit keeps a table with a steeper slope inside the tile.
        int index = a.first + (i - 1) * a.stride + clamp(int(first_b[i]), 0, b.loaded - 3) * b.stride;
        [[unroll]] for (int j = 0; j < 3; ++j) {
            f16vec4 tap = f16vec4(tile_lumas[index + j * b.stride]);
            precise f16vec4 exponent = fma(away_b * away_b, f16vec4(f.across), part);
            f16vec4 weight = exp2(exponent);
            taps.sum = fma(weight, tap, taps.sum);
            taps.weights += weight;
            taps.strongest = mix(taps.strongest, tap, greaterThanEqual(exponent, taps.peak));
            taps.peak = max(taps.peak, exponent);
            away_b += 1.0hf;
            part += rise;
        }
    }
    return taps;
}

vec4 present_lumas(Filter f, Axis a, Axis b) {
    Taps taps = weigh_taps(f, a, b);
    // In float32, where the reciprocal of a faint weight does not overflow.
    f16vec4 mean = f16vec4(vec4(taps.sum) / vec4(taps.weights));
    return vec4(mix(mean, taps.strongest, lessThan(taps.peak, f16vec4(-12.0))));
}

f16vec4 closeness(f16vec4 away, Axis axis) {
    return clamp(fma(abs(away), f16vec4(axis.falloff), f16vec4(4.5)), 0.0hf, 1.0hf);
}

// Whether a sample fell within about a quarter of an output pixel of each sub-pixel.
f16vec4 confidence(Filter f, Axis a, Axis b) {
    precise f16vec4 away_a = rounded(a.sub_pixels) - a.sub_pixels;
    precise f16vec4 line = fma(away_a, f16vec4(f.slope), b.sub_pixels);
    precise f16vec4 result = fma(closeness(away_a, a), f16vec4(f.gain), f16vec4(f.base)) * closeness(rounded(line) - line, b);
    return result;
}
