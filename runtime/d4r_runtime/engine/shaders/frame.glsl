// The input frame, and the colour model of the open model. stages.py defines both.

layout(binding = 0) readonly buffer Frame { uint frame[]; };  // RGBA8

const vec3 LUMA = vec3(0.299, 0.587, 0.114);

// Beyond the frame, its edge continues.
vec3 colour_at(ivec2 pixel, ivec2 size) {
    return unpackUnorm4x8(frame[index_of(clamp(pixel, ivec2(0), size - 1), size.x)]).rgb;
}

// A pixel's place in a buffer of tokens, each of which holds 2x2 pixels in raster order.
int slot_of(ivec2 pixel, int token_columns) {
    return 4 * index_of(pixel / 2, token_columns) + index_of(pixel % 2, 2);
}
