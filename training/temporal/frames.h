// How both stages of the twin read a frame's inputs and the histories.
#pragma once
#include "jobs.h"

// The four taps of a sample from images with four channels.
struct Bilinear {
    int index[4];
    float weight[4];
    FN Bilinear(int view, Pair at, int width, int height) {
        float left = floorf(at.x - 0.5f), top = floorf(at.y - 0.5f);
        UNROLL for (int tap = 0; tap < 4; tap++) {
            float x = left + tap % 2, y = top + tap / 2;
            index[tap] = (view * height + limit(y, height)) * width + limit(x, width);
            weight[tap] = (1 - fabsf(x + 0.5f - at.x)) * (1 - fabsf(y + 0.5f - at.y));
        }
    }
    FN float read(const float* image, int channel) const {
        float sum = 0;
        UNROLL for (int tap = 0; tap < 4; tap++) sum += weight[tap] * image[4 * index[tap] + channel];
        return sum;
    }
    FN void spread(float* image, int channel, float gradient) const {
        UNROLL for (int tap = 0; tap < 4; tap++) {
            if (weight[tap] * gradient != 0)
                accumulate(image[4 * index[tap] + channel], weight[tap] * gradient);
        }
    }
};

struct Frames {
    const View* views;
    const Texel* colour;
    const Pair* motion;
    const float* depth;
    int64_t width, height;
};

// One view's inputs, addressed by output positions.
struct Frame {
    const Frames& all;
    View view;
    int number, width, height;
    Pair scale;

    FN Frame(const Frames& all, int number)
        : all(all),
          view(all.views[number]),
          number(number),
          width(all.width),
          height(all.height),
          scale{view.width * (1.f / width), view.height * (1.f / height)} {}
    FN Pair position(Pair p) const {
        return {fmaf(p.x, scale.x, view.jitter_x - 0.5f), fmaf(p.y, scale.y, view.jitter_y - 0.5f)};
    }
    FN Pair nearest(Pair p) const { return {roundf(position(p).x), roundf(position(p).y)}; }
    FN int texel(Pair t) const {
        return (number * height + limit(t.y, view.height)) * width + limit(t.x, view.width);
    }
    FN Vector exposed(Pair t) const {
        Vector c = all.colour[texel(t)].rgb * view.exposure;
        return {c.x / 4 + c.y / 2 + c.z / 4, c.x / 2 - c.z / 2, c.y / 2 - c.x / 4 - c.z / 4};
    }
    FN Vector compress(Vector c) const { return view.ldr ? c : c * (1 / (1 + c.x)); }
    FN Vector expand(Vector c) const { return view.ldr ? c : c * (1 / fmaxf(1 - c.x, 1e-3f)); }
    FN Vector working(Pair t) const { return compress(exposed(t)); }

    // Where the pixel with this centre was. At an edge, the nearest neighbour's motion counts.
    FN Pair origin(Pair centre) const {
        Pair t = nearest(centre), best = t;
        float own = all.depth[texel(t)], largest = own, corners[4];
        UNROLL for (int i = 0; i < 4; i++) {
            Pair other = t + Pair{i % 2 * 2 - 1.f, i / 2 * 2 - 1.f};
            corners[i] = all.depth[texel(other)];
            if (corners[i] > largest) largest = corners[i], best = other;
        }
        bool edge = own < fmaxf(corners[0] + corners[3], corners[1] + corners[2]) / 2 - 0.001f * fabsf(own);
        Pair moved = all.motion[texel(edge ? best : t)];
        return centre + Pair{moved.x / scale.x, moved.y / scale.y};
    }
    FN bool lost(Pair q) const {
        return view.frame == 0 || q.x < 0 || q.y < 0 || q.x > width || q.y > height;
    }
};
