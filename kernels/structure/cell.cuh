// What polygons and polyhedra share: a convex cell around a particle at the origin. Needs CAPACITY.
//
// The plane of a neighbour at d keeps the points v with d.v <= |d|^2 / 2. A vertex that has been cut off is moved
// to the origin, which no plane cuts, so that loops over vertices need not skip it.
#pragma once
#include "structure/grid.cuh"

struct Shape {
  double volume, moment[DIM];  // the moment is the volume times the centroid
  double area[CAPACITY];       // of each face; a length in 2D
  double width2[CAPACITY];     // the square of each face's narrowest extent; 0 if it was cut away
};

struct Cell {
  enum State : u8 { GONE, OPEN, SETTLED };  // settled: no particle can cut it
  int size, faces;                          // slots in use
  bool full;                                // a cut was dropped for want of room
  double slack;                             // a vertex less than this beyond a plane is not cut
  double vertex[DIM][CAPACITY], excess[CAPACITY];
  State state[CAPACITY];
  double normal[CAPACITY][DIM];  // the vector to each face's neighbour
  int neighbor[CAPACITY];        // its slot in the grid

  FN void get(int v, double* p) const {
    UNROLL for (int k = 0; k < DIM; k++) p[k] = vertex[k][v];
  }

  FN void put(int v, const double* p) {
    UNROLL for (int k = 0; k < DIM; k++) vertex[k][v] = p[k];
    state[v] = OPEN;
  }

  FN void remove(int v) {
    UNROLL for (int k = 0; k < DIM; k++) vertex[k][v] = 0;
    state[v] = GONE;
  }

  FN double beyond(int v, const double* d, double half) const {
    double sum = -half;
    UNROLL for (int k = 0; k < DIM; k++) sum += d[k] * vertex[k][v];
    return sum;
  }

  // The `excess` above which the plane of d cuts.
  FN double threshold(const double* d) const {
    double sum = 0;
    UNROLL for (int k = 0; k < DIM; k++) sum += fabs(d[k]);
    return slack * sum;
  }

  // Where the plane that gave `excess` meets the edge from a kept vertex to a cut one.
  FN void crossing(int kept, int cut, double* p) const {
    const double t = greater(excess[kept] / (excess[kept] - excess[cut]), 0.);
    UNROLL for (int k = 0; k < DIM; k++) p[k] = vertex[k][kept] + t * (vertex[k][cut] - vertex[k][kept]);
  }

  FN int add_face(const double* d, int slot) {
    UNROLL for (int k = 0; k < DIM; k++) normal[faces][k] = d[k];
    neighbor[faces] = slot;
    return faces++;
  }

  // Faces 2 k and 2 k + 1 are the lower and upper side of a box along axis k. In a periodic box they belong to the
  // particle's own images. Vertex v lies on the upper side where bit k of v is set.
  FN void start_box(const double* low, const double* high, int slot) {
    size = 1 << DIM, faces = 0, full = false;
    UNROLL for (int f = 0; f < 2 * DIM; f++) {
      double d[DIM] = {};
      d[f / 2] = 2 * (f % 2 ? high : low)[f / 2];
      add_face(d, slot);
    }
    UNROLL for (int v = 0; v < 1 << DIM; v++) {
      double p[DIM];
      UNROLL for (int k = 0; k < DIM; k++) p[k] = (v >> k & 1 ? high : low)[k];
      put(v, p);
    }
  }
};

// The width below which a face, or the gap between two vertices, is put down to the rounding of the positions.
// Where cells meet at a corner, as in a square or face-centred lattice, rounding opens such faces.
struct Resolution {
  static constexpr double NARROW = 1e-3;  // in distances to the neighbour
  double rounding;                        // what the positions' number format can cause
  bool rounded_lattice;                   // the frame was rounded more coarsely, so no narrow face counts

  FN double width2(double distance2) const {
    return rounded_lattice ? NARROW * NARROW * distance2 : lesser(rounding * rounding, 4e-8 * distance2);
  }
};
