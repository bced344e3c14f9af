// What the two exposure shaders share.

layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Parameters {
    ivec2 colour_origin, render;
    float per_point, inverse_pre_exposure, middle_grey;
    uint flags, workgroups, workgroups_across;
    ivec2 points;
    float game_scale, inverse_pre_exposure_again;
} frame;

shared float partial_sums[64];

// Of the whole workgroup, in a fixed order.
float workgroup_sum(float own) {
    partial_sums[gl_LocalInvocationIndex] = own;
    barrier();  // every term is written before any is read
    float sum = 0.0;
    if (gl_LocalInvocationIndex == 0u) {
        for (int i = 0; i < 64; ++i) sum += partial_sums[i];
    }
    return sum;
}
