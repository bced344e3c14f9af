"""The HIP kernels and their build, with the few basics that the whole suite shares."""
