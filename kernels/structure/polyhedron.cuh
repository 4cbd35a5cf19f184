// A Voronoi cell in 3D: a graph in which three edges meet at every vertex.
//
// Half-edge 4 v + k is edge k of vertex v. It runs between the faces face[4 v + k] and face[turn(4 v + k)].
// A cut is sewn up by walking this graph, without looking at coordinates, so the graph stays a closed surface
// however rounding decides for vertices that lie on the plane, as they do in lattices.
#pragma once
#include "structure/cell.cuh"

struct Polytope : Cell {
  u16 twin[4 * CAPACITY], face[4 * CAPACITY];
  u16 vacant[CAPACITY];  // slots to use again
  int vacancies;

  static FN int turn(int h) { return (h & 3) == 2 ? h - 2 : h + 1; }
  FN void join(int g, int h) { twin[g] = h, twin[h] = g; }

  FN void start(const double* low, const double* high, int slot) {
    start_box(low, high, slot);
    vacancies = 0;
    UNROLL for (int v = 0; v < 8; v++) {
      const bool odd = (v ^ v >> 1 ^ v >> 2) & 1;  // neighbouring corners turn opposite ways about the axes
      UNROLL for (int k = 0; k < 3; k++) {
        const int axis = odd ? 2 - k : k, along = odd ? (4 - k) % 3 + 2 : k + 2;
        const int edge_axis = along % 3;  // the axis that neither face of the edge is normal to
        face[4 * v + k] = 2 * axis + (v >> axis & 1);
        twin[4 * v + k] = 4 * (v ^ 1 << edge_axis) + (4 - k) % 3;
      }
    }
  }

  // Returns whether the plane of the neighbour at d took anything off.
  FN bool clip(const double* d, int slot) {
    const double half = .5 * dot(d, d), limit = threshold(d);
    u16 cut[CAPACITY], severed[CAPACITY + 3];
    int cuts = 0, edges = 0;
    i64 outside = 0;  // as wide as a double, so that the loop that counts it fills whole vectors
    for (int v = 0; v < size; v++) excess[v] = beyond(v, d, half), outside += excess[v] > limit;
    if (!outside) return false;
    for (int v = 0; cuts < outside; v++) cut[cuts] = v, cuts += excess[v] > limit;
    for (int c = 0; c < cuts && edges < CAPACITY; c++) {
      UNROLL for (int k = 0; k < 3; k++) {
        const int h = 4 * cut[c] + k;
        severed[edges] = h, edges += excess[twin[h] >> 2] <= limit;
      }
    }
    if (faces == CAPACITY || size + edges - vacancies > CAPACITY) return full = true;

    const int fresh = add_face(d, slot);
    for (int e = 0; e < edges; e++) {  // a new vertex on each severed edge; its edge 0 is what remains of that
      const int h = severed[e], w = vacancies ? vacant[--vacancies] : size++;
      double p[3];
      crossing(twin[h] >> 2, h >> 2, p);
      put(w, p), excess[w] = 0;
      face[4 * w] = face[h], face[4 * w + 1] = face[turn(h)], face[4 * w + 2] = fresh;
      join(4 * w, twin[h]), twin[h] = 4 * w;
    }
    for (int e = 0; e < edges; e++) {  // follow a face through the part cut off, to the next new vertex
      int h = turn(severed[e]);
      while (excess[twin[h] >> 2] > limit) h = turn(twin[h]);
      join(twin[severed[e]] + 1, twin[h] + 2);
    }
    for (int c = 0; c < cuts; c++) remove(cut[c]), vacant[vacancies++] = cut[c];
    return true;
  }

  // Calls visit(face, unused). Faces that were cut away have no area and no width.
  template <class Visit> FN void for_faces(Visit visit) const {
    for (int f = 0; f < faces; f++) visit(f, 0);
  }

  // Each half-edge spans a tetrahedron with the origin and the point of its face's plane nearest to the origin.
  FN void measure(Shape& shape) const {
    double longest2[CAPACITY], sum[3] = {};
    for (int f = 0; f < faces; f++) shape.area[f] = longest2[f] = 0;
    for (int v = 0; v < size; v++) {
      if (state[v] == GONE) continue;
      double a[3], b[3], edge[3];
      get(v, a);
      UNROLL for (int h = 4 * v; h < 4 * v + 3; h++) {
        get(twin[h] >> 2, b);
        const int f = face[h];
        const double cross[3] = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
        const double volume12 = dot(cross, normal[f]);
        UNROLL for (int k = 0; k < 3; k++) {
          sum[k] += volume12 * (a[k] + b[k] + .5 * normal[f][k]);
          edge[k] = b[k] - a[k];
        }
        shape.area[f] += volume12;
        longest2[f] = greater(longest2[f], dot(edge, edge));
      }
    }
    shape.volume = 0;
    UNROLL for (int k = 0; k < 3; k++) shape.moment[k] = sum[k] * (1. / 48);
    for (int f = 0; f < faces; f++) {
      shape.volume += shape.area[f] * (1. / 12);
      shape.area[f] *= .5 / sqrt(dot(normal[f], normal[f]));
      shape.width2[f] = longest2[f] > 0 ? lesser(longest2[f], shape.area[f] * shape.area[f] / longest2[f]) : 0;
    }
  }
};
