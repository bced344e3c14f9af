// The input frame, and the colour model of the open model. stages.py defines both.

layout(binding = 0) readonly buffer Frame { uint frame[]; };  // RGBA, in one word or two

layout(constant_id = 0) const bool SIXTEEN_BITS = false;

const vec3 LUMA = vec3(0.299, 0.587, 0.114);

// Beyond the frame, its edge continues.
vec3 colour_at(ivec2 pixel, ivec2 size) {
    int index = index_of(clamp(pixel, ivec2(0), size - 1), size.x);
    if (SIXTEEN_BITS) return vec3(unpackUnorm2x16(frame[2 * index]), unpackUnorm2x16(frame[2 * index + 1]).x);
    return unpackUnorm4x8(frame[index]).rgb;
}

// A pixel's place in a buffer of tokens, each of which holds 2x2 pixels in raster order.
int slot_of(ivec2 pixel, int token_columns) {
    return 4 * index_of(pixel / 2, token_columns) + index_of(pixel % 2, 2);
}
