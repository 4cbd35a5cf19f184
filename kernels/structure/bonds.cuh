// A particle's bonds, and what they say of its surroundings. REAL is float.
//
// Its spacing is the mean distance to its SHELL nearest neighbours. A bond's weight falls smoothly from 1 to 0
// between FULL and CUT spacings, so that nothing jumps when a neighbour comes or goes.
#pragma once
#include "structure/grid.cuh"
#include "structure/harmonics.cuh"

constexpr int SHELL = DIM == 2 ? 6 : 12;
constexpr int MOST_BONDS = DIM == 2 ? 11 : 23;  // in a crowd the weights end at the next neighbour instead
constexpr float FULL = DIM == 2 ? 1.15f : 1.1f, CUT = DIM == 2 ? 1.55f : 1.4f;
// In 2D the diagonals of a square are bonds too, and would cancel its fourfold order. That takes shorter weights.
constexpr float SQUARE_FULL = .9f, SQUARE_CUT = 1.3f;
constexpr int ORDER_4 = DIM == 2 ? 2 : 9, ORDER_6 = DIM == 2 ? 2 : 13;  // real numbers in q_4m and q_6m

// 1 up to `full`, 0 from `cut` on, and smooth between.
FN F fading(F length, float full, float cut) {
  const F x = minimum(maximum((cut - length) * (1 / (cut - full)), all_lanes(0.f)), all_lanes(1.f));
  return x * x * (3.f - 2.f * x);
}

FN float size_of(const float* field, int numbers) {
  float sum = 0;
  for (int h = 0; h < numbers; h++) sum += field[h] * field[h];
  return sqrtf(sum);
}

// Neighbours by their slots, with the vectors to them.
template <int ROOM> struct Neighbors {
  int count, slot[ROOM];
  float length[ROOM], vector[DIM][ROOM];

  FN void put(int place, int its_slot, float its_length, const float* d) {
    slot[place] = its_slot, length[place] = its_length;
    UNROLL for (int k = 0; k < DIM; k++) vector[k][place] = d[k];
  }

  template <class Other> FN void take(int place, const Other& other, int from) {
    slot[place] = other.slot[from], length[place] = other.length[from];
    UNROLL for (int k = 0; k < DIM; k++) vector[k][place] = other.vector[k][from];
  }
};

constexpr int ROOM = DIM == 2 ? 16 : 32;  // for the bonds and two more, in whole vectors of lanes

struct Bonds : Neighbors<ROOM> {
  float spacing, weight[ROOM];

  // Keeps the nearest of these in order, one more than can be bonds. Sorting by counting has no branches to
  // mispredict. The last bits of a key make it unique.
  FN void keep_nearest(const Neighbors<2 * ROOM>& met) {
    int keys[2 * ROOM];
    for (int c = 0; c < 2 * ROOM; c += W) {
      const I key = (I)(bits(at<const F>(met.length + c)) & ~(2u * ROOM - 1)) | lane_ids(c);
      at<I>(keys + c) = lane_ids(c) < met.count ? key : lane_ids(c) | 0x7fffff00;
    }
    for (int c = 0; c < met.count; c++) {
      int rank = 0;
      for (int other = 0; other < 2 * ROOM; other++) rank += keys[other] < keys[c];
      take(lesser(rank, MOST_BONDS + 1), met, c);
    }
    count = lesser(met.count, MOST_BONDS + 1);
  }

  // The same of all neighbours within `radius`. Their lengths are left squared.
  FN void gather(const Grid& grid, const float* r, float radius, Neighbors<2 * ROOM>& met) {
    met.count = 0;
    grid.for_near(r, r, radius, [&](int j, const float* d, float r2) {
      met.put(met.count, j, r2, d);
      if ((met.count += (r2 > 0) & (r2 < radius * radius)) < 2 * ROOM) return;
      keep_nearest(met);
      for (met.count = 0; met.count < count; met.count++) met.take(met.count, *this, met.count);
    });
    keep_nearest(met);
  }

  // An open window must hold more than SHELL particles.
  FN void find(const Grid& grid, const float* r) {
    Neighbors<2 * ROOM> met = {};
    float cut;
    for (float radius = 1.15f * CUT * grid.spacing();; radius *= 1.4f) {
      gather(grid, r, radius, met);
      if (count < SHELL) continue;
      spacing = 0;
      for (int b = 0; b < count; b += W) at<F>(length + b) *= inv_sqrt(at<F>(length + b));
      for (int b = 0; b < SHELL; b++) spacing += length[b] * (1.f / SHELL);
      cut = count > MOST_BONDS ? lesser(CUT * spacing, length[MOST_BONDS]) : CUT * spacing;
      if (cut <= radius) break;
    }
    while (count > 0 && length[count - 1] >= cut) count--;
    for (int b = 0; b < count; b += W) at<F>(weight + b) = fading(at<F>(length + b), cut * (FULL / CUT), cut);
  }

  // Writes q_4m and then q_6m: the weighted means of the bonds' harmonics.
  FN void mean_harmonics(float* means) {
    alignas(64) float table[HARMONICS_UP_TO<6>][ROOM], square_weight[ROOM];
    for (int b = 0; b < count; b += W) {
      F u[DIM];
      UNROLL for (int k = 0; k < DIM; k++) u[k] = at<F>(vector[k] + b) / at<F>(length + b);
      harmonics<6>(u, table, b);
      at<F>(square_weight + b) = fading(at<F>(length + b), SQUARE_FULL * spacing, SQUARE_CUT * spacing);
    }
    weigh<ORDER_4>(table + HARMONICS_UP_TO<3>, DIM == 2 ? square_weight : weight, means);
    weigh<ORDER_6>(table + HARMONICS_UP_TO<5>, weight, means + ORDER_4);
  }

  template <int ROWS> FN void weigh(const float (*table)[ROOM], const float* weights, float* means) const {
    float total = 1e-6f, sums[ROWS] = {};
    for (int b = 0; b < count; b++) {
      total += weights[b];
      UNROLL for (int h = 0; h < ROWS; h++) sums[h] += weights[b] * table[h][b];
    }
    UNROLL for (int h = 0; h < ROWS; h++) means[h] = sums[h] / total;
  }
};
