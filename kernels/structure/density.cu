// The number of particles in a ball around each, or the volume that they fill, over the ball's volume.
#include "structure/pairs.cuh"

// The area of a disc of radius 1 that lies in the rectangle from its centre to (a, b).
FN float quadrant(float a, float b) {
  a = lesser(a, 1.f), b = lesser(b, 1.f);
  if (a * a + b * b <= 1) return a * b;
  return .5f * (a * sqrtf(1 - a * a) + b * sqrtf(1 - b * b) + asinf(a) - acosf(b));
}

// The same for a disc that is cut off at a and b from its centre, on one side of each axis.
FN float cut_disc(float a, float b) { return PI / 4 + quadrant(a, 1) + quadrant(1, b) + quadrant(a, b); }

// The volume of the ball around r that lies between the walls. It meets at most one wall of each axis.
FN float free_volume(const Grid& grid, const float* r, float radius) {
  if (!grid.meets_wall(r, radius)) return PI * radius * radius * (DIM == 2 ? 1 : 4 * radius / 3);
  float room[DIM];  // in radii
  UNROLL for (int k = 0; k < DIM; k++)
    room[k] = grid.walled(k) ? lesser(lesser(r[k], grid.box[k] - r[k]) / radius, 1.f) : 1;
  if (DIM == 2) return cut_disc(room[0], room[1]) * radius * radius;
  constexpr int SLICES = 48;  // good to 3e-4
  const float thickness = (1 + room[DIM - 1]) / SLICES;
  float volume = 0;
  for (int slice = 0; slice < SLICES; slice++) {
    const float z = (slice + .5f) * thickness - 1, disc = sqrtf(1 - z * z);
    volume += cut_disc(room[0] / disc, room[1] / disc) * disc * disc;
  }
  return volume * thickness * radius * radius * radius;
}

// Without `diameters`, counts the other particles whose centres lie in the ball. With them, sums the volumes of all
// particles, each times the share of its diameter that lies in the ball; `reach` is then half the largest diameter
// more than `radius`. Nothing is written where the search crosses an open edge.
KERNEL(128) void local_density(GRID_ARGUMENTS, float radius, float reach, const float* diameters, float* density) {
  THIS_TILE;
  diameters = by_slot(diameters, grid, n);
  BLOCK_FOR(t, tile_size) {
    float r[DIM];
    grid.position(tile_start + t, r);
    if (grid.sticks_out(r, reach)) continue;
    F total = all_lanes(0.f);
    for_lanes(grid, r, reach, 0, [&](int j, int, F r2) {
      F weight = all_lanes(1.f);
      if (diameters) {
        const F d = at<const F>(diameters + j), distance = r2 * inv_sqrt(maximum(r2, all_lanes(1e-30f)));
        const F inside = minimum(maximum(radius - distance + .5f * d, all_lanes(0.f)), d);
        weight = DIM == 2 ? PI / 4 * d * inside : PI / 6 * d * d * inside;
      }
      total += r2 < reach * reach ? weight : all_lanes(0.f);
    });
    const float content = diameters ? sum_of(total) : sum_of(total) - 1;
    density[grid.base + grid.ids[tile_start + t]] = content / free_volume(grid, r, radius);
  }
}
