// One frame's particles, sorted into cells by sort.cu, and the search for those inside a ball.
// Needs DIM, and REAL (float or double) for the sorted coordinates.
//
// Cells are numbered along x first and are short in x, so a ball is a few runs of consecutive slots.
// A ball may be larger than the box: every periodic image inside it is visited.
#pragma once
#include "core/team.cuh"

typedef REAL Real;
constexpr int TILE = 128;  // slots a block, in the kernels that search
constexpr int SPARE = 16;  // coordinates after the last slot, so that whole vectors can be loaded

template <class T> FN T lesser(T a, T b) { return a < b ? a : b; }
template <class T> FN T greater(T a, T b) { return a > b ? a : b; }
FN float root(float a) { return sqrtf(a); }
FN double root(double a) { return sqrt(a); }
FN int round_down(float a) { return (int)floorf(a); }
FN int round_down(double a) { return (int)floor(a); }
template <class T> FN T dot(const T* a, const T* b) {
  T sum = a[0] * b[0];
  UNROLL for (int k = 1; k < DIM; k++) sum += a[k] * b[k];
  return sum;
}

// The arguments that every kernel here starts with. Bit k of `periodic` is set if axis k wraps, and bit 3 + k if it
// has a wall at each end. An axis with neither is open: there may be unseen particles beyond its ends.
#define GRID_ARGUMENTS \
  int n, int periodic, double *edges, int *shapes, int *cell_starts, int *slot_ids, Real *coordinates
#define GRID_OF(frame) Grid(frame, n, periodic, edges, shapes, cell_starts, slot_ids, coordinates)

// Kernels that search are launched with ceil(n / TILE) blocks a frame.
#define THIS_TILE                                                        \
  const int tiles = (n + TILE - 1) / TILE;                               \
  const Grid grid = GRID_OF(block_index() / tiles);                      \
  const int tile_start = block_index() % tiles * TILE;                   \
  const int tile_size = lesser(TILE + 0, grid.count - tile_start)

struct Grid {
  int frame, count, wraps, walls, cells[DIM];
  i64 base;                   // particles in the frames before this one
  int *starts, *ids;          // each cell's first slot; each slot's particle
  Real* at[DIM];              // each slot's coordinates
  Real box[DIM], scale[DIM];  // edge lengths; cells per unit length

  FN Grid(int index, GRID_ARGUMENTS)
      : frame(index), count(shapes[4 * (i64)index + 3]), wraps(periodic & 7), walls(periodic >> 3),
        base((i64)index * n) {
    starts = cell_starts + (i64)frame * (n + 1);
    ids = slot_ids + base;
    UNROLL for (int k = 0; k < DIM; k++) {
      at[k] = coordinates + ((i64)frame * DIM + k) * (n + SPARE);
      cells[k] = shapes[4 * (i64)frame + k];
      box[k] = (Real)edges[(i64)frame * DIM + k];
      scale[k] = cells[k] / box[k];
    }
  }

  FN bool bounded(int axis) const { return !(wraps >> axis & 1); }
  FN bool walled(int axis) const { return walls >> axis & 1; }
  FN int open_axes() const { return ((1 << DIM) - 1) & ~(wraps | walls); }

  FN void position(int slot, Real* r) const {
    UNROLL for (int k = 0; k < DIM; k++) r[k] = at[k][slot];
  }

  // The mean distance between particles, (volume / count)^(1 / DIM).
  FN Real spacing() const {
    return DIM == 2 ? root(box[0] * box[1] / count) : (Real)cbrtf((float)(box[0] * box[1] * box[DIM - 1] / count));
  }

  // Whether a ball reaches past an end of one of the axes whose bits are set.
  FN bool crosses(int axes, const Real* centre, Real radius) const {
    bool out = false;
    UNROLL for (int k = 0; k < DIM; k++) out |= (axes >> k & 1) && (centre[k] < radius || centre[k] + radius > box[k]);
    return out;
  }
  FN bool sticks_out(const Real* centre, Real radius) const { return crosses(open_axes(), centre, radius); }
  FN bool meets_wall(const Real* centre, Real radius) const { return crosses(walls, centre, radius); }

  // The layers of cells along one axis that meet an interval: layers `index` to `last` of the endless periodic
  // sequence. Layer `index` is layer `cell` of the box, moved by `image` edge lengths.
  struct Layers { int index, last, cell, image; };

  FN Layers layers(int k, Real centre, Real half) const {
    int first = round_down((centre - half) * scale[k]), last = round_down((centre + half) * scale[k]);
    if (bounded(k)) first = lesser(greater(first, 0), cells[k] - 1), last = lesser(last, cells[k] - 1);
    Layers l{first, last, first, 0};
    while (l.cell < 0) l.cell += cells[k], l.image--;
    while (l.cell >= cells[k]) l.cell -= cells[k], l.image++;
    return l;
  }

  FN void advance(int k, Layers& l, int steps) const {
    l.index += steps, l.cell += steps;
    if (l.cell == cells[k]) l.cell = 0, l.image++;
  }

  // What remains of a squared radius in the present layer.
  FN Real remainder(int k, const Layers& l, Real centre, Real radius2) const {
    const Real width = box[k] / cells[k], below = l.index * width - centre;
    const Real gap = greater(greater(below, -below - width), (Real)0);
    return greater(radius2 - gap * gap, (Real)0);
  }

  // Calls visit(first, end, offset) for runs of slots that together cover the ball, in a fixed order.
  // The vector from `origin` to the image of slot j that is meant is at[k][j] + offset[k].
  template <class Visit> FN void for_runs(const Real* origin, const Real* centre, Real radius, Visit visit) const {
    Real offset[DIM];
#if DIM == 3
    for (Layers z = layers(2, centre[2], radius); z.index <= z.last; advance(2, z, 1)) {
      const Real disc2 = remainder(2, z, centre[2], radius * radius), disc = root(disc2);
      const int plane = z.cell * cells[1];
      offset[2] = z.image * box[2] - origin[2];
#else
    {
      const Real disc2 = radius * radius, disc = radius;
      const int plane = 0;
#endif
      for (Layers y = layers(1, centre[1], disc); y.index <= y.last; advance(1, y, 1)) {
        const int* row = starts + (plane + y.cell) * cells[0];
        offset[1] = y.image * box[1] - origin[1];
        for (Layers x = layers(0, centre[0], root(remainder(1, y, centre[1], disc2))); x.index <= x.last;) {
          const int steps = lesser(x.last - x.index + 1, cells[0] - x.cell);
          offset[0] = x.image * box[0] - origin[0];
          visit(row[x.cell], row[x.cell + steps], offset);
          advance(0, x, steps);
        }
      }
    }
  }

  // Calls visit(slot, d, |d|^2) for at least the images in the ball, d being the vector from `origin`.
  template <class Visit> FN void for_near(const Real* origin, const Real* centre, Real radius, Visit visit) const {
    for_runs(origin, centre, radius, [&](int first, int end, const Real* offset) {
      for (int j = first; j < end; j++) {
        Real d[DIM];
        UNROLL for (int k = 0; k < DIM; k++) d[k] = at[k][j] + offset[k];
        visit(j, d, dot(d, d));
      }
    });
  }

  // The same for exactly the images closer than `radius` to the particle at `origin`, itself left out.
  template <class Visit> FN void for_neighbors(const Real* origin, Real radius, Visit visit) const {
    for_near(origin, origin, radius, [&](int j, const Real* d, Real r2) {
      if (r2 < radius * radius && r2 > 0) visit(j, d, r2);
    });
  }
};
