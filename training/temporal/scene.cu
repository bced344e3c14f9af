// Casts rays into a scene: one for each pixel of the input, and 16 for each pixel of the truth.
#include "scene.h"

constexpr int THING_BYTES = 256, LEVELS = 9;
constexpr float NEAR = 0.05f, FAR = 100;

// A thing in one frame, as rays need it.
struct alignas(THING_BYTES) Thing {
    Pair low, high;  // its bounds on the screen, from the middle, in units of the focal length
    Matrix to_local;
    Vector eye;
    Pose before;  // from its own space to the last frame's camera
    Look look;
};
static_assert(sizeof(Thing) == THING_BYTES, "sequences.py allocates them");

FN Pose seen_from(const Pose& camera, const Pose& pose) {
    Matrix back = camera.turn.transposed();
    return {back * pose.turn, back * (pose.centre - camera.centre)};
}

struct Arrange {
    const View* views;
    Thing* things;
    int64_t textures;

    FN void run(int index) const {
        const View& view = views[index / THINGS];
        Scene scene(view);
        float time = view.still ? 0 : view.frame, last = view.still ? 0 : view.frame - 1;
        Model model(view, scene, index % THINGS, textures, time),
            was(view, scene, index % THINGS, textures, last);
        Pose now = seen_from(camera(view, scene.focal, time), model.pose);
        Thing thing;
        thing.look = model.look;
        thing.to_local =
            scaling({1 / model.size.x, 1 / model.size.y, 1 / model.size.z}) * now.turn.transposed();
        thing.eye = thing.to_local * now.centre * -1;
        thing.before = seen_from(camera(view, scene.focal, last), was.pose);
        thing.before.turn = thing.before.turn * scaling(was.size);
        thing.low = {FAR, FAR}, thing.high = {-FAR, -FAR};
        for (int corner = 0; corner < 8 && model.look.shape != ABSENT; corner++) {
            Vector local = {corner & 1 ? 1.f : -1.f, corner & 2 ? 1.f : -1.f, corner & 4 ? 1.f : -1.f};
            if (model.look.shape == CARD) local.z = 0;
            Vector point = now.centre + now.turn * (local * model.size);
            Pair screen = Pair{point.x, point.y} * (1 / fmaxf(point.z, 1e-4f));
            thing.low = {fminf(thing.low.x, screen.x), fminf(thing.low.y, screen.y)};
            thing.high = {fmaxf(thing.high.x, screen.x), fmaxf(thing.high.y, screen.y)};
            if (point.z < NEAR) thing.low = {-FAR, -FAR}, thing.high = {FAR, FAR};
        }
        things[index] = thing;
    }
};
EXPORT(Arrange)

// Trilinear, from RGBA8 levels that follow each other. A texture repeats as its mirror image.
FN Texel sample(const uint32_t* texture, Pair at, float level) {
    level = fminf(fmaxf(level, 0), LEVELS - 1.001f);
    Texel sum = {};
    UNROLL for (int coarser = 0; coarser < 2; coarser++) {
        int number = int(level) + coarser, side = TEXTURE >> number;
        const uint32_t* texels = texture + (TEXTURE * TEXTURE - side * side) * 4 / 3;
        float x = at.x * side / TEXTURE - 0.5f, y = at.y * side / TEXTURE - 0.5f, left = floorf(x),
              top = floorf(y);
        auto mirrored = [&](int i) { return (i & side ? ~i : i) & (side - 1); };
        UNROLL for (int tap = 0; tap < 4; tap++) {
            uint32_t word = texels[mirrored(int(top) + tap / 2) * side + mirrored(int(left) + tap % 2)];
            float weight = (1 - fabsf(left + tap % 2 - x)) * (1 - fabsf(top + tap / 2 - y)) *
                           (1 - fabsf(number - level)) / 255;
            sum.rgb =
                sum.rgb + Vector{float(word & 255), float(word >> 8 & 255), float(word >> 16 & 255)} * weight;
            sum.alpha += (word >> 24) * weight;
        }
    }
    return sum;
}

struct Hit {
    const Thing* thing = nullptr;
    float depth = FAR;
    Vector local, paint;
};

// The rays through one pixel, and the few things that they can meet.
struct Beam {
    Scene scene;
    const Thing* things;
    const uint32_t* textures;
    Pair middle;
    float light;
    int count = 0;
    uint8_t candidates[THINGS];

    FN Beam(const View& view, const Thing* things, const uint32_t* textures, Pair size, Pair centre)
        : scene(view), things(things), textures(textures), middle(size * 0.5f) {
        light = 1 + 0.5f * sinf(2 * scene.flicker * view.frame * !view.still);
        float half = 0.5f / scene.focal;
        Pair at = (centre - middle) * (1 / scene.focal);
        for (int number = 0; number < THINGS; number++) {
            Pair low = things[number].low - at, high = things[number].high - at;
            if (fmaxf(low.x, low.y) < half && fminf(high.x, high.y) > -half) candidates[count++] = number;
        }
    }

    FN void meet(const Thing& thing, Vector ray, Hit& hit) const {
        const Look& look = thing.look;
        Vector along = thing.to_local * ray;
        float depth = -thing.eye.z / along.z;
        if (look.shape == ELLIPSOID) {
            float closest = -dot(thing.eye, along) / dot(along, along);
            Vector miss = thing.eye + along * closest;
            if (dot(miss, miss) >= 1) return;
            depth = closest - sqrtf((1 - dot(miss, miss)) / dot(along, along));
        }
        Vector local = thing.eye + along * depth;
        if (!(depth > NEAR && depth < hit.depth) || fmaxf(fabsf(local.x), fabsf(local.y)) > 1) return;

        // Games bias the mip level so that it suits the output's pixels, whatever the render size.
        Vector normal = look.shape == ELLIPSOID ? local : Vector{0, 0, 1};
        auto on_texture = [&](Vector v) {
            return Pair{(v.x + v.z / 2) * look.texels.x, v.y * look.texels.y};
        };
        auto footprint = [&](Vector step) {
            Pair moved = on_texture(step - along * (dot(normal, step) / dot(normal, along)));
            return sqrtf(moved.x * moved.x + moved.y * moved.y) * depth / scene.focal;
        };
        float across = footprint(thing.to_local.x), down = footprint(thing.to_local.y);
        float level = log2f(fmaxf(fminf(across, down), fmaxf(across, down) / scene.anisotropy)) + scene.bias;
        const uint32_t* texture = textures + look.texture * (TEXTURE * TEXTURE * 4 / 3);
        Texel texel = sample(texture, on_texture(local) + look.offset, level);
        float rim = local.x * local.x + local.y * local.y;
        if (look.cut && texel.alpha < 0.5f + 0.3f * rim * rim) return;
        hit = {&thing, depth, local, texel.rgb};
    }

    FN Vector shade(const Hit& hit) const {
        auto linear = [](float v) { return powf(fminf(fmaxf(v, 0.02f), 1), 2.2f); };
        Vector paint = scene.sky;
        float glow = 1;
        if (hit.thing) {
            const Look& look = hit.thing->look;
            Vector grey = {0.5f, 0.5f, 0.5f};
            paint = (grey + (hit.paint - grey) * look.contrast) * look.tint;
            glow = look.glow;
            if (look.gloss > 0) {
                Vector normal = hit.thing->to_local.transposed() * hit.local;
                float facing = dot(normal, {0.36f, -0.48f, -0.8f}) / sqrtf(dot(normal, normal));
                glow += 3 * look.gloss * expf(150 * (facing - 1));
            }
        }
        return Vector{linear(paint.x), linear(paint.y), linear(paint.z)} * (glow * light);
    }

    // The linear colour at a position in output pixels, and the nearest solid thing there.
    FN Vector trace(Pair at, Hit& solid) const {
        Vector ray = {(at.x - middle.x) / scene.focal, (at.y - middle.y) / scene.focal, 1};
        Hit ghost;
        for (int i = 0; i < count; i++) {
            const Thing& thing = things[candidates[i]];
            if (thing.look.opacity > 0)
                meet(thing, ray, ghost);
            else
                meet(thing, ray, solid);
        }
        Vector colour = shade(solid);
        if (ghost.depth < solid.depth) colour = colour + (shade(ghost) - colour) * ghost.thing->look.opacity;
        return colour;
    }
};

FN Vector as_given(const View& view, Vector colour) {
    auto encode = [](float v) { return powf(sat(v), 1 / 2.2f); };
    return view.ldr ? Vector{encode(colour.x), encode(colour.y), encode(colour.z)} : colour;
}

// What a game gives: one jittered sample for each render pixel.
struct Inputs {
    const View* views;
    const Thing* things;
    const uint32_t* textures;
    Texel* colour;
    Pair* motion;
    float* depth;
    int64_t width, height;

    FN void run(int index) const {
        Place p = place_of(index, width, height);
        const View& view = views[p.view];
        if (p.x >= view.width || p.y >= view.height) return;
        Pair scale = {width / view.width, height / view.height};
        Pair at = {(p.x + 0.5f - view.jitter_x) * scale.x, (p.y + 0.5f - view.jitter_y) * scale.y},
             moved = {};
        Beam beam(view, things + p.view * THINGS, textures, {float(width), float(height)}, at);
        Hit hit;
        colour[index] = {as_given(view, beam.trace(at, hit)), 1};
        if (hit.thing && !view.still) {
            Vector was = hit.thing->before.centre + hit.thing->before.turn * hit.local;
            moved = Pair{was.x, was.y} * (beam.scene.focal / fmaxf(was.z, NEAR)) + beam.middle - at;
        }
        motion[index] = {moved.x / scale.x, moved.y / scale.y};
        depth[index] = hit.thing ? NEAR / hit.depth : 0;
    }
};
EXPORT(Inputs)

// The mean of 16 samples in each output pixel. Alpha is 1 where a moving thing covers any of them.
struct Truth {
    const View* views;
    const Thing* things;
    const uint32_t* textures;
    Texel* truth;
    int64_t width, height;

    FN void run(int index) const {
        Place p = place_of(index, width, height);
        const View& view = views[p.view];
        Beam beam(view, things + p.view * THINGS, textures, {float(width), float(height)},
                  {p.x + 0.5f, p.y + 0.5f});
        Texel sum = {};
        for (int ray = 0; ray < 16; ray++) {
            Hit hit;
            sum.rgb = sum.rgb + beam.trace({p.x + (ray % 4 + 0.5f) / 4, p.y + (ray / 4 + 0.5f) / 4}, hit);
            if (hit.thing && hit.thing->look.moves) sum.alpha = 1;
        }
        truth[index] = {as_given(view, sum.rgb * (1.f / 16)), sum.alpha};
    }
};
EXPORT(Truth)
