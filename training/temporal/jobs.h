// What the renderer and the twin share. nvcc builds them for a GPU, and any C++ compiler for the CPU.
//
// A job is a struct of 8-byte fields, which jobs.py fills in order. Its `run` is called once for each index.
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define FN __device__ __forceinline__
#define UNROLL _Pragma("unroll")
FN void accumulate(float& total, float value) { atomicAdd(&total, value); }
template <class Job> __global__ void each(Job job, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) job.run(index);
}
template <class Job> int launch(const Job& job, int count, void* stream) {
    each<<<(count + 127) / 128, 128, 0, cudaStream_t(stream)>>>(job, count);
    return cudaGetLastError();
}
#else
#define FN inline
#define UNROLL
FN void accumulate(float& total, float value) { total += value; }
template <class Job> int launch(const Job& job, int count, void*) {
    for (int index = 0; index < count; index++) job.run(index);
    return 0;
}
#endif

#define EXPORT(Job)                                                        \
    extern "C" int launch_##Job(const Job* job, int count, void* stream) { \
        return launch(*job, count, stream);                                \
    }

struct alignas(8) Pair {
    float x, y;
};
FN Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }
FN Pair operator-(Pair a, Pair b) { return {a.x - b.x, a.y - b.y}; }
FN Pair operator*(Pair a, float b) { return {a.x * b, a.y * b}; }

struct Vector {
    float x, y, z;
};
FN Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
FN Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
FN Vector operator*(Vector a, float b) { return {a.x * b, a.y * b, a.z * b}; }
FN Vector operator*(Vector a, Vector b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
FN float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

struct alignas(16) Texel {
    Vector rgb;
    float alpha;
};

FN float sat(float value) { return fminf(fmaxf(value, 0), 1); }
FN int limit(int index, int size) { return index < 0 ? 0 : index < size ? index : size - 1; }

// One frame of one sequence. sequences.py has the same fields.
struct View {
    float seed, frame, still, ldr, width, height, jitter_x, jitter_y, exposure, table;
};

// A place in images of [view][row][column]. Inputs have that shape too, and fill only its top left corner.
struct Place {
    int view, x, y;
};
FN Place place_of(int index, int width, int height) {
    return {index / (width * height), index % width, index / width % height};
}
