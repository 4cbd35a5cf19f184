// Paints discs or lit spheres into a picture, with smooth edges. One block; each thread has rows of its own.
#include "core/team.cuh"

FN float within(float value, float low, float high) { return fminf(fmaxf(value, low), high); }

// The brightness at (u, v), in radii from the centre, of a sphere that is lit from the upper left.
FN float lit(float u, float v) {
  const float towards_viewer = sqrtf(fmaxf(1 - u * u - v * v, 0.f));
  return 0.45f + 0.62f * fmaxf(-0.36f * u + 0.48f * v + 0.8f * towards_viewer, 0.f);
}

// `discs` (count, 3) are x, y and radius in pixels, the nearest to the viewer first. `colours` (count, 4) and
// `picture` (height, width, 4) are red, green, blue and opacity. `sums` is as large as the picture, and zero.
//
// A disc takes what it covers of the part of a pixel that is still free. Discs that touch thus leave no seam,
// those smaller than a pixel add up to their true area, and those that are hidden cost little.
KERNEL(256) void paint(int count, const float* discs, const u8* colours, int spheres, int width, int height,
                       float* sums, u8* picture) {
  for (int i = 0; i < count; i++) {
    const float x = discs[3 * (i64)i], y = discs[3 * (i64)i + 1], true_radius = discs[3 * (i64)i + 2];
    const u8* colour = colours + 4 * (i64)i;
    // The edge fades over one pixel, which adds pi / 12 to the area. A small disc is spread out and thinned.
    const float radius = fmaxf(true_radius, 0.75f), reach = radius + 0.5f;
    const float opacity = colour[3] / 255.f * true_radius * true_radius / (radius * radius + 1 / 12.f);
    const float rim = spheres ? 0.f : 0.4f * within((radius - 1.5f) / 3, 0, 1), rim_width = 0.5f + 0.06f * radius;
    const int left = (int)within(x - reach + 0.5f, 0, width), right = (int)within(x + reach + 0.5f, 0, width);
    const int bottom = (int)within(y - reach + 0.5f, 0, height), top = (int)within(y + reach + 0.5f, 0, height);
    for (int row = bottom; row < top; row++) {
      if (row % thread_count() != thread_index()) continue;
      for (int column = left; column < right; column++) {
        float* sum = sums + 4 * ((i64)row * width + column);
        if (sum[3] >= 1) continue;
        const float dx = column + 0.5f - x, dy = row + 0.5f - y, depth = reach - sqrtf(dx * dx + dy * dy);
        if (depth <= 0) continue;
        const float taken = fminf(opacity * fminf(depth, 1.f), 1 - sum[3]);
        const float shade = spheres ? lit(dx / reach, dy / reach) : 1 - rim * within(rim_width + 1 - depth, 0, 1);
        for (int k = 0; k < 3; k++) sum[k] += taken * shade * colour[k];
        sum[3] += taken;
      }
    }
  }
  block_sync();
  BLOCK_FOR(p, width * height) {
    const float* sum = sums + 4 * (i64)p;
    const float scale = sum[3] > 0 ? 1 / sum[3] : 0;
    for (int k = 0; k < 3; k++) picture[4 * (i64)p + k] = (u8)fminf(sum[k] * scale + 0.5f, 255.f);
    picture[4 * (i64)p + 3] = (u8)fminf(255 * sum[3] + 0.5f, 255.f);
  }
}
