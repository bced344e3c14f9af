// The scene that follows from a seed: textured cards and ellipsoids before a moving camera.
//
// x runs right, y down and z ahead. The camera rests at the origin, and its subject is at a distance of 1.
#pragma once
#include "jobs.h"

constexpr int THINGS = 160, TEXTURE = 256;
constexpr float PI = 3.14159265f;

struct Dice {
    uint32_t state;
    FN Dice(float seed, int stream) : state(uint32_t(seed) * 0x9E3779B1u + stream * 0x85EBCA77u) {}
    FN float uniform(float low, float high) {
        state = state * 747796405u + 2891336453u;
        uint32_t word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737u;
        return low + (high - low) * (((word >> 22) ^ word) >> 8) / 16777216.f;
    }
    FN float scale(float low, float high) { return expf(uniform(logf(low), logf(high))); }
    FN bool chance(float probability) { return uniform(0, 1) < probability; }
    FN Vector within(float x, float y, float z) { return {uniform(-x, x), uniform(-y, y), uniform(-z, z)}; }
    // Something that swings to and fro, so that a sequence of any length keeps its scene in sight.
    FN float swing(float time, float speed, float reach) {
        float phase = uniform(-1.2f, 0.2f) + PI * chance(0.5f);
        return reach * sinf(time * speed / reach + phase);
    }
};

struct Matrix {
    Vector x, y, z;  // columns
    FN Vector operator*(Vector v) const { return x * v.x + y * v.y + z * v.z; }
    FN Matrix operator*(const Matrix& m) const { return {*this * m.x, *this * m.y, *this * m.z}; }
    FN Matrix transposed() const { return {{x.x, y.x, z.x}, {x.y, y.y, z.y}, {x.z, y.z, z.z}}; }
};
FN Matrix scaling(Vector s) { return {{s.x, 0, 0}, {0, s.y, 0}, {0, 0, s.z}}; }
FN Matrix rotation(Vector angles) {
    Vector c = {cosf(angles.x), cosf(angles.y), cosf(angles.z)};
    Vector s = {sinf(angles.x), sinf(angles.y), sinf(angles.z)};
    return Matrix{{1, 0, 0}, {0, c.x, s.x}, {0, -s.x, c.x}} *
           Matrix{{c.y, 0, -s.y}, {0, 1, 0}, {s.y, 0, c.y}} *
           Matrix{{c.z, s.z, 0}, {-s.z, c.z, 0}, {0, 0, 1}};
}

struct Pose {
    Matrix turn;
    Vector centre;
};

// What holds for a whole sequence.
struct Scene {
    float focal, density, foliage, movers, ghosts, wind, flicker, gloss, contrast, detail, bias, anisotropy;
    Vector sky, tint;
    FN Scene(const View& view) {
        Dice dice(view.seed, THINGS);
        focal = dice.scale(250, 900);
        density = dice.scale(0.25f, 1.6f);
        foliage = dice.uniform(0.4f, 1);
        movers = dice.chance(0.8f) * dice.scale(0.02f, 0.15f);
        ghosts = dice.chance(0.25f) * dice.scale(0.03f, 0.25f);
        wind = dice.chance(0.15f) * dice.scale(0.001f, 0.02f);
        flicker = dice.chance(0.15f) * dice.scale(0.003f, 0.08f);
        gloss = dice.chance(0.2f) * dice.scale(1, 40);
        contrast = dice.scale(0.7f, 2.2f);
        detail = dice.scale(0.4f, 2.4f);
        bias = fmaxf(dice.uniform(-4, 0), -1);
        anisotropy = dice.chance(0.4f) ? 4 : 1;
        sky = Vector{0.7f, 0.7f, 0.7f} * dice.uniform(0.4f, 1.4f) + dice.within(0.2f, 0.1f, 0.2f);
        tint = Vector{1, 1, 1} * dice.uniform(0.65f, 1.35f) + dice.within(0.12f, 0.12f, 0.3f);
    }
};

// Speeds are drawn in output pixels a frame. A third of the cameras rest or creep.
FN Pose camera(const View& view, float focal, float time) {
    Dice dice(view.seed, THINGS + 1);
    float pace = dice.uniform(0, 1), fast = dice.scale(0.4f, 14), slow = dice.scale(0.02f, 0.4f);
    float speed = (pace < 0.12f ? 0 : pace < 0.36f ? slow : fast) / focal, reach = 170 / focal;
    auto part = [&](float probability, float share) {
        float rate = dice.chance(probability) * dice.uniform(0.3f, 1);
        return dice.swing(time, speed * rate * share, reach * share);
    };
    Vector place = {part(0.75f, 1), part(0.3f, 0.15f), part(0.4f, 0.25f / reach)};
    Vector angles = {part(0.35f, 0.4f), part(0.45f, 1), part(0.15f, 1)};
    if (dice.chance(0.45f))
        angles.y = 0.2f * angles.y - atanf(place.x / (1 - place.z));  // circles its subject
    return {rotation(angles), place};
}

enum Shape { ABSENT, CARD, ELLIPSOID };

struct Look {
    Shape shape = CARD;
    int texture;
    bool cut = false, moves = false;
    float opacity = 0;  // above 0 for a ghost: a particle or a shadow, which leaves neither depth nor motion
    float contrast, gloss = 0, glow = 1;
    Pair texels, offset;  // from the centre to the rim; and at the centre
    Vector tint;
};

// A thing as the seed makes it, at one time: a square or a ball from -1 to 1, stretched by `size`.
struct Model {
    Look look;
    Pose pose;
    Vector size;

    FN Model(const View& view, const Scene& scene, int number, int textures, float time) {
        Dice dice(view.seed, number);
        float depth = 0.5f * powf(6, float(number) / THINGS),
              pixel = depth / scene.focal;  // the nearest first
        look.texture = int(dice.uniform(0, textures)) % textures;
        look.contrast = scene.contrast * dice.scale(0.6f, 1.5f);
        look.tint = (scene.tint + dice.within(0.15f, 0.1f, 0.15f)) * dice.uniform(0.45f, 1.35f);
        look.offset = {dice.uniform(0, 2 * TEXTURE), dice.uniform(0, 2 * TEXTURE)};
        pose.centre = dice.within(300, 190, 0) * pixel + Vector{0, 0, depth};
        size = Vector{dice.scale(0.5f, 1.5f), dice.scale(0.6f, 2), 1} * (dice.scale(18, 90) * pixel);
        Vector angles = dice.within(0.5f, 1.1f, dice.chance(0.6f) ? 0.2f : PI);
        float kind = dice.uniform(0, 1);
        if (number >= THINGS - 2) {
            pixel = surround(dice, scene, number == THINGS - 2, angles);
        } else if (kind < scene.movers) {
            pixel = move(dice, view, scene, time, angles);
        } else if (kind < scene.movers + scene.ghosts) {
            haunt(dice, time, pixel);
        } else {
            stand(dice, scene, time, pixel, angles);
        }
        pose.turn = rotation(angles);
        look.texels = Pair{size.x, size.y} * (scene.detail * dice.scale(0.5f, 2) / pixel);
        float scrolling = dice.scale(0.1f, 3);  // as water does, with no vectors
        if (dice.chance(0.5f * scene.ghosts)) look.offset.x += scrolling * time;
    }

    // The ground, or a far wall of scenery. Like `move`, it returns the size of a pixel there.
    FN float surround(Dice& dice, const Scene& scene, bool ground, Vector& angles) {
        if (dice.chance(0.15f)) look.shape = ABSENT;
        size = {20, 20, 1};
        if (ground) {
            pose.centre = {0, dice.uniform(20, 130) / scene.focal, 1};
            angles = {dice.scale(0.02f, 0.6f) - PI / 2, 0, dice.uniform(-PI, PI)};
            return 1 / scene.focal;
        }
        look.cut = dice.chance(0.6f);
        pose.centre = {0, 0, 4};
        angles = dice.within(0.1f, 0.3f, 0.1f);
        return 4 / scene.focal;
    }

    // A prop that flies and spins, or a limb of the scene's one figure.
    FN float move(Dice& dice, const View& view, const Scene& scene, float time, Vector& angles) {
        bool limb = dice.chance(0.5f);
        Dice path(view.seed, limb ? THINGS + 2 : THINGS + 3 + int(dice.uniform(0, 1000)));
        float depth = path.scale(0.45f, 1.2f), pixel = depth / scene.focal;
        Vector heading = path.within(0, 0.5f, 0.9f) + Vector{path.uniform(0.2f, 1), 0, 0};
        float speed = path.scale(0.3f, 18), reach = path.uniform(100, 200);
        Vector start = path.within(90, 90, 0) + heading * path.swing(time, speed, reach);
        pose.centre = (start + dice.within(35, 35, 20) * limb) * pixel + Vector{0, 0, depth};
        size = Vector{dice.scale(0.4f, 1.3f), dice.scale(0.7f, 1.5f), 1} * (dice.scale(12, 55) * pixel);
        look.moves = true;
        look.shape = dice.chance(0.75f) ? ELLIPSOID : CARD;
        look.cut = look.shape == CARD && dice.chance(0.5f);
        look.contrast *= dice.scale(0.1f, 2.5f);
        look.tint = (look.tint + dice.within(0.3f, 0.3f, 0.3f)) * dice.scale(0.3f, 2.2f);
        look.gloss = scene.gloss;
        float rate = dice.chance(0.8f) * dice.scale(0.005f, 0.2f);
        Vector axis = dice.within(0.5f, 1, 0.6f);
        angles = angles + axis * (limb ? dice.swing(time, rate, 0.6f) : rate * time);
        return pixel;
    }

    FN void haunt(Dice& dice, float time, float pixel) {
        bool shadow = dice.chance(0.3f);
        look.opacity = fminf(dice.uniform(0.3f, shadow ? 0.8f : 1.3f), 1);
        look.cut = shadow && dice.chance(0.5f);
        look.shape = look.cut ? CARD : ELLIPSOID;
        look.glow = shadow ? 0 : dice.scale(1, 8);
        if (!shadow) size = size * dice.scale(0.03f, 0.25f);
        float speed = dice.scale(0.3f, 8);
        pose.centre =
            pose.centre + Vector{dice.swing(time, speed, 120), dice.swing(time, speed, 70), 0} * pixel;
    }

    // Foliage, fences and lettering; or poles and wires, rocks and walls.
    FN void stand(Dice& dice, const Scene& scene, float time, float pixel, Vector& angles) {
        float kind = dice.uniform(0, 1);
        if (dice.chance(scene.foliage)) {
            look.cut = true;
            angles.z += dice.swing(time, scene.wind, 0.08f);
        } else if (kind < 0.6f) {
            size = {dice.scale(0.2f, 5) * pixel, 2 * size.y, size.z};
            if (dice.chance(0.2f)) look.glow += scene.gloss;
        } else if (kind < 0.85f) {
            look.shape = ELLIPSOID;
            look.gloss = scene.gloss;
            size = size * 0.6f;
        }
        if (!dice.chance(scene.density)) look.shape = ABSENT;
    }
};
