// The engine's input and output stages in f32, with their gradients.
//
// It covers what training uses: inverted depth, render-size motion, a steady exposure, and luma below 1000.
#include "dual.h"
#include "frames.h"

constexpr int CONTROLS = 10, GATE = 9, CELLS = 16, CLASSES = 8, TABLES = 16, GRADIENT_COPIES = 32;

// A table entry, as filters.py gives it. The Gaussian is in x and y. All but TURNED have gradients.
enum Field { XX, YY, XY, GAIN, BASE, SLOPE, LEARNED, TURNED = LEARNED, FIELDS };

FN float to_f16(float value) {
    uint32_t bits;  // the range is not narrowed: no value here is near its ends
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFFu;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

// A token's 2 x 2 pixels.
struct SubBlock {
    Pair corner, sample, origins[4], feature;
    int sampled;
    bool lost = false;

    FN SubBlock(const Frame& frame, Place token, int number) {
        int bx = number % 2, by = number / 2;
        corner = {4.f * token.x + 2 * bx, 4.f * token.y + 2 * by};
        sampled = 1 - by + 2 * bx;
        UNROLL for (int i = 0; i < 4; i++) {
            Pair centre = corner + Pair{i % 2 + 0.5f, i / 2 + 0.5f};
            origins[i] = frame.origin(centre);
            lost |= frame.lost(origins[i]);
            if (i != sampled) continue;
            sample = centre;
            feature = Pair{token.x + 0.5f, token.y + 0.5f} + (origins[i] - centre) * 0.25f;
        }
    }
};

struct InputStage {
    Frames frames;
    const float *history, *feature;
    float* tokens;

    static FN float tone(const View& view, float y) {
        float t = view.ldr ? y / fmaxf(1 - y, 0.2f) : y, v = sat(t / (1 + t));
        return v > 0.0031308f ? 1.055f * powf(v, 1 / 2.4f) - 0.055f : 12.92f * v;
    }
    static FN Vector logarithm(const View& view, Vector c) {
        float y = fmaxf(c.x, 0);
        return c * (view.ldr ? 1 + 3 * c.x : logf(1 + 12 * y) / (y + 1e-6f));
    }

    FN void run(int index) const {
        Place token = place_of(index, frames.width / 4, frames.height / 4);
        Frame frame(frames, token.view);
        float remembered[4] = {}, *out = tokens + 16 * index;
        for (int b = 0; b < 4; b++) {
            SubBlock block(frame, token, b);
            out[4 * b] = out[4 * b + 1] = tone(frame.view, frame.exposed(frame.nearest(block.sample)).x);
            out[4 * b + 3] = 0;
            if (block.lost) continue;
            Vector mean = {}, low = {1e9f, 1e9f, 1e9f}, high = low * -1;
            UNROLL for (int i = 0; i < 9; i++) {
                Vector c =
                    frame.exposed(frame.nearest(block.corner + Pair{1, 1}) + Pair{i % 3 - 1.f, i / 3 - 1.f});
                mean = mean + frame.compress(c) * (1.f / 9);
                c = logarithm(frame.view, c);
                low = {fminf(low.x, c.x), fminf(low.y, c.y), fminf(low.z, c.z)};
                high = {fmaxf(high.x, c.x), fmaxf(high.y, c.y), fmaxf(high.z, c.z)};
            }
            Vector middle = logarithm(frame.view, frame.expand(mean)), span = high - low;
            auto beyond = [](float d, float span) { return fmaxf(fabsf(d) - span / 2, 0) / (1 + 8 * span); };
            UNROLL for (int i = 0; i < 4; i++) {
                Bilinear taps(token.view, block.origins[i], frame.width, frame.height);
                Vector old =
                    frame.expand({taps.read(history, 0), taps.read(history, 1), taps.read(history, 2)});
                Vector d = middle - logarithm(frame.view, old);
                out[4 * b + 3] +=
                    sat(2 * beyond(d.x, span.x) + (beyond(d.y, span.y) + beyond(d.z, span.z)) / 2) / 4;
                if (i == block.sampled) out[4 * b + 1] = tone(frame.view, old.x);
            }
            Bilinear taps(token.view, block.feature, frame.width / 4, frame.height / 4);
            UNROLL for (int c = 0; c < 4; c++) remembered[c] += taps.read(feature, c) / 4;
        }
        UNROLL for (int c = 0; c < 4; c++) out[4 * c + 2] = remembered[c];
    }
};
EXPORT(InputStage)

// Only the feature gets a gradient: the network should not learn to shape the history for its own eyes.
struct InputGradient {
    Frames frames;
    const float* by_tokens;
    float* by_feature;

    FN void run(int index) const {
        Place token = place_of(index / 4, frames.width / 4, frames.height / 4);
        Frame frame(frames, token.view);
        SubBlock block(frame, token, index % 4);
        if (block.lost) return;
        Bilinear taps(token.view, block.feature, frame.width / 4, frame.height / 4);
        UNROLL for (int c = 0; c < 4; c++)
            taps.spread(by_feature, c, by_tokens[index / 4 * 16 + 4 * c + 2] / 4);
    }
};
EXPORT(InputGradient)

// The sharpened bicubic fetch of a pixel's four sub-pixels from the luma history.
struct LumaFetch {
    int rows[5], columns[5];
    float across[4], down[4];

    static FN void axis(float q, int size, int* places, float* weights) {
        float z = floorf(2 * q - 1), t = 2 * q - 1 - z;
        float w0 = t * t - (t + t * t * t) / 2, w1 = (1.5f * t - 2.5f) * t * t + 1, w3 = (t - 1) * t * t / 2;
        float w2 = 1 - w0 - w1 - w3, m = w1 / (w1 + w2);
        weights[0] = 1.37f * w0, weights[1] = m + 1.37f * (w1 - m);
        weights[2] = 1 - m + 1.37f * (w2 - 1 + m), weights[3] = 1.37f * w3;
        UNROLL for (int i = 0; i < 5; i++) places[i] = limit(z + i - 1, 2 * size);
    }
    FN LumaFetch(const Frame& frame, Pair q) {
        axis(q.x, frame.width, columns, across);
        axis(q.y, frame.height, rows, down);
        UNROLL for (int& row : rows) row = (frame.number * 2 * frame.height + row) * 2 * frame.width;
    }
    FN int index(int n, int tap) const { return rows[n / 2 + tap / 4] + columns[n % 2 + tap % 4]; }
    FN float weight(int tap) const { return down[tap / 4] * across[tap % 4]; }

    // `bound` becomes the texel that limited the result, or -1.
    FN float read(const float* luma, int n, int& bound) const {
        float sum = 0;
        int low = index(n, 5), high = low;
        UNROLL for (int tap = 0; tap < 16; tap++) {
            int i = index(n, tap);
            sum += weight(tap) * luma[i];
            if (tap != 6 && tap != 9 && tap != 10) continue;
            if (luma[i] < luma[low]) low = i;
            if (luma[i] > luma[high]) high = i;
        }
        bound = sum < luma[low] ? low : sum > luma[high] ? high : -1;
        return bound < 0 ? sum : luma[bound];
    }
};

// What a pixel's results depend on, and the results, each in the order of an array.
enum Cause { OLD = 0, HISTORY = 4, OPENING = 8, ENTRY = 9, CAUSES = ENTRY + LEARNED };
enum Result { LUMA = 0, NEXT_HISTORY = 4, PICTURE = 8 };

struct OutputInputs {
    Frames frames;
    const float *history, *luma, *controls, *tables;
};

// One output pixel. Its constructor takes all the discrete decisions, so that `blend` is differentiable.
struct Pixel {
    Frame frame;
    Place place;
    Pair centre, origin, corner;
    bool lost;
    Vector current;
    int controls, cells[2], entry, bounds[4];
    float causes[CAUSES] = {}, slope, turned;

    // A position among the texels near `corner`, rounded as the shader rounds it.
    FN Pair local(Pair p) const {
        Pair exact = frame.position(p) - corner;
        return {to_f16(exact.x), to_f16(exact.y)};
    }
    FN Vector interpolated(Pair p) const {
        Pair u = local(p);
        Vector sum = {};
        UNROLL for (int tap = 0; tap < 4; tap++) {
            Pair t = {floorf(u.x) + tap % 2, floorf(u.y) + tap / 2};
            sum = sum + frame.working(corner + t) * ((1 - fabsf(t.x - u.x)) * (1 - fabsf(t.y - u.y)));
        }
        return sum;
    }
    template <class T> static FN T gate(const T& control) {
        T y = control / 2.f;
        return saturated(0.5f + 0.5f * y * (27.f + y * y) / (27.f + 9.f * y * y));
    }
    FN int luma_index(int n) const {
        return ((place.view * frame.height + place.y) * 2 + n / 2) * 2 * frame.width + 2 * place.x + n % 2;
    }

    FN Pixel(const OutputInputs& in, Place p)
        : frame(in.frames, p.view), place(p), centre{p.x + 0.5f, p.y + 0.5f} {
        origin = frame.origin(centre);
        lost = frame.lost(origin);
        corner = frame.nearest({(p.x & ~15) + 0.5f, (p.y & ~15) + 0.5f}) - Pair{4, 4};
        current = interpolated(centre);
        int token = (p.view * frame.height / 4 + p.y / 4) * frame.width / 4 + p.x / 4;
        controls = (4 * token + p.x / 2 % 2 + (p.y & 2)) * CONTROLS;
        causes[OPENING] = in.controls[controls + GATE];
        causes[HISTORY + 3] = 1;
        if (!lost) {
            Bilinear taps(p.view, origin, frame.width, frame.height);
            LumaFetch fetch(frame, origin);
            UNROLL for (int i = 0; i < 4; i++) {
                causes[HISTORY + i] = taps.read(in.history, i);
                causes[OLD + i] = fetch.read(in.luma, i, bounds[i]);
            }
        }
        bool bright = false;
        for (int i = 0; i < 4; i++)
            bright |= interpolated({(p.x & ~1) + i % 2 + 0.5f, (p.y & ~1) + i / 2 + 0.5f}).x > 0.8f;
        float open = gate(causes[OPENING]), a = causes[HISTORY + 3] + open * (1 - causes[HISTORY + 3]);
        int kind = 4 * bright + 2 * (open < 0.25f && a < 0.25f) + (a < 0.0200042725f);
        UNROLL for (int i = 0; i < 2; i++) {
            float h = in.controls[controls + i];
            cells[i] = limit(rintf(8 * to_f16(h / to_f16(1 + fabsf(h)))) + 8, CELLS);
        }
        entry = (((int(frame.view.table) * CLASSES + kind) * CELLS + cells[0]) * CELLS + cells[1]) * FIELDS;
        UNROLL for (int i = 0; i < LEARNED; i++) causes[ENTRY + i] = in.tables[entry + i];
        slope = causes[ENTRY + SLOPE], turned = in.tables[entry + TURNED];
    }

    // Between x and y, and the filter's axes: along and across its line.
    FN Pair swapped(Pair p) const { return turned ? p : Pair{p.y, p.x}; }

    template <class T> FN T filtered(const T* fields, Pair v) const {
        Pair u = swapped(local(centre));
        float first = floorf(u.x) - 1, line = to_f16(u.y + to_f16(to_f16(first - u.x) * slope));
        float best = -1e9f, closest = 0;
        T sum = 0, total = 0;
        for (int step = 0; step < 4; step++, line = to_f16(line + slope)) {
            UNROLL for (int across = -1; across <= 1; across++) {
                Pair t = swapped({first + step, rintf(line) + across}), d = t - v;
                T exponent = fields[XX] * (d.x * d.x) + fields[YY] * (d.y * d.y) + fields[XY] * (d.x * d.y);
                T weight = power_of_two(exponent);
                float y = frame.working(corner + t).x;
                if (value_of(exponent) >= best) best = value_of(exponent), closest = y;
                sum = sum + weight * y, total = total + weight;
            }
        }
        return best < -12 ? T(closest) : sum / total;
    }
    template <class T> FN T confidence(const T* fields, Pair at) const {
        Pair v = swapped(at), scale = swapped(frame.scale);
        float along = rintf(v.x) - v.x, line = to_f16(along * slope + v.y);
        T beside = chain(rintf(line) - line, fields[SLOPE], -along);
        return (fields[GAIN] * sat(4.5f - 16 * fabsf(along) / scale.x) + fields[BASE]) *
               saturated(4.5f - magnitude(beside) * (16 / scale.y));
    }
    template <class T> static FN T mix(const T& confidence, const T& weight) {
        T low = (weight - 0.040008545f) * 1.0419922f;
        return saturated(confidence * (weight - low) + low);
    }

    template <class T, class Emit> FN void blend(const T* in, Emit emit) const {
        T open = gate(in[OPENING]), least = in[HISTORY + 3];
        T a = least + open * (1.f - least);  // the present frame's weight
        T y = 0, sure = 0;
        UNROLL for (int n = 0; n < 4; n++) {
            Pair v = local(centre + Pair{n % 2 * 0.5f - 0.25f, n / 2 * 0.5f - 0.25f});
            T hit = confidence(in + ENTRY, v);
            T luma = in[OLD + n] + mix(hit, a) * (filtered(in + ENTRY, v) - in[OLD + n]);
            emit(LUMA + n, luma);
            y = y + luma / 4.f, sure = sure + hit / 4.f;
        }
        T a2 = least + open * open * (1.f - least), share = mix(sure, 0.1f + 0.9f * a);
        emit(NEXT_HISTORY + 3, larger(a2 / (1.f + a2), T(0.019989014f)));  // 0.02, truncated to f16
        auto blended = [&](int c, float now) { return in[HISTORY + c] + share * (now - in[HISTORY + c]); };
        T ratio = y / larger(blended(0, current.x), T(1e-5f));
        T co = blended(1, current.y) * ratio, cg = blended(2, current.z) * ratio;
        T need = larger(1e-5f - cg, 1e-5f + cg + magnitude(co));
        T fit = value_of(need) <= value_of(y) ? T(1) : y / need;
        emit(NEXT_HISTORY, y);
        emit(NEXT_HISTORY + 1, co * fit);
        emit(NEXT_HISTORY + 2, cg * fit);
        T gain = frame.view.ldr ? T(1) : 1 / frame.view.exposure / larger(1.f - y, T(1e-3f));
        emit(PICTURE, (y + co - cg) * gain);
        emit(PICTURE + 1, (y + cg) * gain);
        emit(PICTURE + 2, (y - co - cg) * gain);
    }
};

struct Results {
    float *history, *luma, *picture;
    FN float& at(const Pixel& pixel, int index, int result) const {
        if (result >= PICTURE) return picture[3 * index + result - PICTURE];
        if (result >= NEXT_HISTORY) return history[4 * index + result - NEXT_HISTORY];
        return luma[pixel.luma_index(result)];
    }
};

struct OutputStage {
    OutputInputs in;
    Results out;

    FN void run(int index) const {
        Pixel pixel(in, place_of(index, in.frames.width, in.frames.height));
        pixel.blend(pixel.causes, [&](int result, float value) { out.at(pixel, index, result) = value; });
    }
};
EXPORT(OutputStage)

struct OutputGradient {
    OutputInputs in;
    Results by_results;
    float *by_history, *by_luma, *by_controls, *by_tables;

    FN void run(int index) const {
        Pixel pixel(in, place_of(index, in.frames.width, in.frames.height));
        Dual<CAUSES> causes[CAUSES], loss;
        UNROLL for (int i = 0; i < CAUSES; i++) causes[i] = pixel.causes[i], causes[i].by[i] = 1;
        pixel.blend(causes, [&](int result, const Dual<CAUSES>& value) {
            loss = loss + value * by_results.at(pixel, index, result);
        });
        accumulate(by_controls[pixel.controls + GATE], loss.by[OPENING]);
        to_filter(pixel, index, loss.by + ENTRY);
        if (!pixel.lost) to_histories(pixel, loss.by);
    }

    // The choice of a cell has no gradient, so the slope of the table between its neighbours stands in.
    FN void to_filter(const Pixel& pixel, int index, const float* by_entry) const {
        float* copy = by_tables + index % GRADIENT_COPIES * (TABLES * CLASSES * CELLS * CELLS * FIELDS);
        UNROLL for (int i = 0; i < LEARNED; i++) accumulate(copy[pixel.entry + i], by_entry[i]);
        UNROLL for (int axis = 0; axis < 2; axis++) {
            int stride = axis ? FIELDS : CELLS * FIELDS;
            int below = pixel.cells[axis] > 0, above = pixel.cells[axis] < CELLS - 1;
            const float* low = in.tables + pixel.entry - below * stride;
            const float* high = in.tables + pixel.entry + above * stride;
            float by_cell = 0, softness = 1 + fabsf(in.controls[pixel.controls + axis]);
            UNROLL for (int i = 0; i < LEARNED; i++) {
                by_cell += by_entry[i] * (high[i] - low[i]) / (below + above);
            }
            accumulate(by_controls[pixel.controls + axis], by_cell * 8 / (softness * softness));
        }
    }

    FN void to_histories(const Pixel& pixel, const float* by) const {
        Bilinear taps(pixel.place.view, pixel.origin, pixel.frame.width, pixel.frame.height);
        LumaFetch fetch(pixel.frame, pixel.origin);
        float patch[5][5] = {};
        UNROLL for (int n = 0; n < 4; n++) {
            taps.spread(by_history, n, by[HISTORY + n]);
            if (pixel.bounds[n] >= 0) {
                accumulate(by_luma[pixel.bounds[n]], by[OLD + n]);
                continue;
            }
            UNROLL for (int tap = 0; tap < 16; tap++) {
                patch[n / 2 + tap / 4][n % 2 + tap % 4] += fetch.weight(tap) * by[OLD + n];
            }
        }
        UNROLL for (int i = 0; i < 25; i++) {
            if (patch[i / 5][i % 5] != 0)
                accumulate(by_luma[fetch.rows[i / 5] + fetch.columns[i % 5]], patch[i / 5][i % 5]);
        }
    }
};
EXPORT(OutputGradient)
