// A Voronoi cell in 2D: a ring of vertices, anticlockwise.
#pragma once
#include "structure/cell.cuh"

struct Polytope : Cell {
  int next[CAPACITY], previous[CAPACITY];
  int side[CAPACITY];  // the face from a vertex to the next
  int head;            // any vertex of the ring

  FN void link(int from, int to, int face) { next[from] = to, previous[to] = from, side[from] = face; }

  FN void start(const double* low, const double* high, int slot) {
    start_box(low, high, slot);
    link(0, 1, 2), link(1, 3, 1), link(3, 2, 3), link(2, 0, 0);
    head = 0;
  }

  // Returns whether the plane of the neighbour at d took anything off.
  FN bool clip(const double* d, int slot) {
    const double half = .5 * dot(d, d), limit = threshold(d);
    int first = -1;
    for (int v = 0; v < size; v++) {
      excess[v] = beyond(v, d, half);
      first = excess[v] > limit ? v : first;
    }
    if (first < 0) return false;
    if (faces == CAPACITY) return full = true;  // vertex slots never outnumber faces
    int last = first;
    while (excess[next[last]] > limit && next[last] != first) last = next[last];
    while (excess[previous[first]] > limit && previous[first] != last) first = previous[first];

    const int before = previous[first], after = next[last], leaving = side[last];
    double entry[2], exit[2];
    crossing(before, first, entry), crossing(after, last, exit);
    if (first == last) last = size++;
    else
      for (int v = next[first]; v != last; v = next[v]) remove(v);
    put(first, entry), put(last, exit);
    link(first, last, add_face(d, slot)), link(last, after, leaving);
    head = first;
    return true;
  }

  // Calls visit(face, vertex where it starts), anticlockwise.
  template <class Visit> FN void for_faces(Visit visit) const {
    int v = head;
    do visit(side[v], v);
    while ((v = next[v]) != head);
  }

  FN void measure(Shape& shape) const {
    shape.volume = shape.moment[0] = shape.moment[1] = 0;
    for_faces([&](int f, int v) {
      double a[2], b[2];
      get(v, a), get(next[v], b);
      const double triangle = .5 * (a[0] * b[1] - a[1] * b[0]), edge[2] = {b[0] - a[0], b[1] - a[1]};
      shape.volume += triangle;
      UNROLL for (int k = 0; k < 2; k++) shape.moment[k] += triangle * (a[k] + b[k]) * (1. / 3);
      shape.area[f] = sqrt(dot(edge, edge));
      shape.width2[f] = dot(edge, edge);
    });
  }
};
