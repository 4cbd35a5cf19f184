// A particle's wider surroundings: how sharply the others form layers around it, and how many there are.
//
// In a crystal the layers outlast any distance, whatever its lattice and angle. In a liquid they die away.
#pragma once
#include "structure/pairs.cuh"

// The first Bragg peak times the particle's spacing. Common lattices lie within 4% of it.
constexpr float WAVE_NUMBER = DIM == 2 ? 7.25f : 7.8f;

// Falls smoothly from 1 at x = 0 to 0 at |x| = 1.
FN F bump(F x) {
  const F root = maximum(1.f - x * x, all_lanes(0.f));
  return root * root;
}

// The sum of exp(i WAVE_NUMBER distance) over a spherical shell. Lengths are in spacings.
struct LayerSum {
  float middle, half_width;
  F total = all_lanes(0.f), real = all_lanes(0.f), imaginary = all_lanes(0.f);

  FN void add(F distance, F cos, F sin) {
    const F weight = bump((distance - middle) * (1 / half_width));
    total += weight, real = mul_add(weight, cos, real), imaginary = mul_add(weight, sin, imaginary);
  }

  // The mean, scaled to a size near 1 in a cold crystal, whose layers thin out as a power of the distance.
  FN void write(float* complex) const {
    const float scale = (DIM == 2 ? 1.1f * sqrtf(middle) : 2 * middle) / greater(sum_of(total), 1.f);
    complex[0] = sum_of(real) * scale, complex[1] = sum_of(imaginary) * scale;
  }

  // What the shell holds, over what close packing at this spacing would put there.
  FN float filling() const {
    const float surface = DIM == 2 ? 2 * PI * middle : 4 * PI * (middle * middle + half_width * half_width / 7);
    const float density = DIM == 2 ? 1.1547f : 1.4142f;
    return sum_of(total) / (16.f / 15 * half_width * surface * density);
  }
};

struct Stretch {  // of slots, as Grid::for_runs gives it
  int first, end;
  float offset[DIM];
};

struct Surroundings {
  LayerSum near{DIM == 2 ? 3.f : 2.25f, DIM == 2 ? 1.5f : 1.25f}, far{DIM == 2 ? 7.5f : 4.f, DIM == 2 ? 2.f : 1.25f};
  F crowd = all_lanes(0.f);  // a weighted count, in a ball that has one size throughout the frame

  FN Surroundings(const Grid& grid, int slot, float spacing, float usual_spacing) {
    const float ball = (DIM == 2 ? 6.f : 3.5f) * usual_spacing / spacing;
    const float reach = greater(far.middle + far.half_width, ball);
    // Squared distances are queued, so that the costly part runs on full vectors with no branches between.
    constexpr int QUEUE = W == 1 ? 1 : 512;
    float r[DIM], queue[QUEUE + 2 * W];
    int queued = 0;
    const auto flush = [&] {
      at<F>(queue + queued) = all_lanes(reach * reach);
      for (int q = 0; q < queued; q += W) {
        const F r2 = at<F>(queue + q), distance = r2 * inv_sqrt(r2);
        F cos, sin;  // A whole turn is 2^32, reached in two steps so that the first fits an int.
        turn((U)round_int(minimum(distance, all_lanes(16.f)) * (WAVE_NUMBER / (2 * PI) * (1 << 24))) << 8, cos, sin);
        near.add(distance, cos, sin), far.add(distance, cos, sin), crowd += bump(distance * (1 / ball));
      }
      queued = 0;
    };
    const auto enqueue = [&](const Stretch& run) {
      for (int j = run.first; j < run.end; j += W) {
        F r2 = all_lanes(1e-12f);
        UNROLL for (int k = 0; k < DIM; k++) {
          const F d = (at<F>(grid.at[k] + j) + run.offset[k]) * (1 / spacing);
          r2 = mul_add(d, d, r2);
        }
        at<F>(queue + queued) = r2;
        if ((queued += lesser(W + 0, run.end - j)) >= QUEUE) flush();
      }
    };
    // So are the runs of slots, whose bounds are slow to work out and would hold up each mispredicted loop.
    constexpr int RUNS = W == 1 ? 1 : 32;
    Stretch runs[RUNS];
    int found = 0;
    const auto read_runs = [&] {
      for (int run = 0; run < found; run++) enqueue(runs[run]);
      found = 0;
    };
    grid.position(slot, r);
    grid.for_runs(r, r, reach * spacing, [&](int first, int end, const float* offset) {
      runs[found].first = first, runs[found].end = end;
      UNROLL for (int k = 0; k < DIM; k++) runs[found].offset[k] = offset[k];
      if (++found == RUNS) read_runs();
    });
    read_runs();
    flush();
  }
};
