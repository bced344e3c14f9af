// Luma and chroma, the curve that fits any brightness into the history, and rounding.

layout(constant_id = 0) const bool HDR = true;

const float KNEE = 1000.0;  // below it the curve is L / (1 + L), and above it a logarithm
const float OFFSET = 0.0126758;  // joins the two
const float LARGEST_HALF = 65504.0;

// By its bits, since a compiler may assume that arithmetic never gives NaN.
bool is_finite(float value) {
    return (floatBitsToUint(value) & 0x7F800000u) != 0x7F800000u;
}

float total(vec3 values) { return values.x + values.y + values.z; }
float total(vec4 values) { return total(values.xyz) + values.w; }

// To a float16 value, toward zero. An image store may round either way, and then has nothing to round
// but the last 6e-8 of a subnormal.
vec4 truncated(vec4 values) {
    return clamp(uintBitsToFloat(floatBitsToUint(values) & 0xFFFFE000u), -LARGEST_HALF, LARGEST_HALF);
}

// Negative components and NaN count as 0.
vec3 to_ycc(vec3 colour) {
    vec3 c = mix(vec3(0.0), colour, greaterThan(colour, vec3(0.0)));
    return vec3(c.r / 4.0 + c.g / 2.0 + c.b / 4.0, c.r / 2.0 - c.b / 2.0, c.g / 2.0 - c.r / 4.0 - c.b / 4.0);
}

vec3 to_rgb(vec3 c) {
    return vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z);
}

float compression(float luma) {
    if (!HDR) return 1.0;
    if (luma < KNEE) return 1.0 / (1.0 + luma);
    return (log(1.0 + 9.0 * luma) / 9.0 - OFFSET) / luma;
}

float expansion(float luma) {
    if (!HDR) return 1.0;
    if (luma < 0.99900103) return 1.0 / (1.0 - luma);
    return (exp(9.0 * (luma + OFFSET)) - 1.0) / (9.0 * luma);
}
