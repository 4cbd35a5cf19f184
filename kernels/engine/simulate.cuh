// A team takes one run through its stops. A stretch that blows up is repeated from the last stop with half the step.
//
// A Team has begin(n) and end(n), this block's share of a loop; sync(); any(flag); add(p, v); and leads().
#pragma once
#include "engine/state.cuh"
#include "engine/strays.cuh"

template <class Team> FN bool rebuild(Team& team, const Run& run, Work& work, Progress& progress) {
  sort_by_cell(team, run, work);
  const int longest = build_lists(team, run, work);
  const bool full = longest > work.launch.capacity;
  if (full) atomic_max(&progress.longest_list, longest);
  if (team.leads()) progress.rebuilds++;
  if (HALF_LISTS && !full) sort_lists_by_length(work);
  return !team.any(full);
}

// `attempt` grows with each call, so that the mark that a blow-up leaves never has to be cleared.
template <class Team>
FN Status integrate(Team& team, const Run& run, Work& work, Progress& progress, u64 from, int steps, int halvings, bool stale, int attempt) {
  StepSize& size = *(StepSize*)shared_memory();
  if (first_in_block()) size = StepSize(run, halvings);
  block_sync();
  for (int t = 0;; t++) {
    if (stale && !rebuild(team, run, work, progress)) return LIST_FULL;
    if (t == steps << halvings) return FINE;
    if (HALF_LISTS) sum_pair_forces(team, run, work, size.unit, size.grid);
    const Outcome outcome = take_step(team, run, work, size, (from << halvings) + t);
    if (outcome.blown_up) atomic_max(&progress.blown_attempt, attempt);
    work.side ^= 1;
    stale = team.any(outcome.stale | outcome.blown_up);
    if (stale && progress.blown_attempt == attempt) return BLOWN_UP;
    if (CHECKS_STRAYS && stale) stale = team.any(strays_spoil_lists(team, run, work, size.unit, size.moved2));
  }
}

// Only the leading thread writes `progress`, and only between barriers that keep the others from reading it.
template <class Team> FN void simulate(Team team, const Launch& launch, int index) {
  Progress& progress = launch.progress[index];
  Work work = {launch, launch.scratch + index * launch.scratch_bytes, progress.side};
  u32* state = launch.states + (i64)index * STATE_ROWS * launch.n;
  int halvings = progress.min_halvings;
  bool loaded = progress.kept;
  for (int attempt = 1; progress.stop < progress.stops; attempt++) {
    const Stop& stop = launch.stops[(i64)index * launch.max_stops + progress.stop];
    const Run& run = launch.runs[stop.row];
    if (!loaded) load_state(team, run, work, state, progress.step << halvings, halvings);
    Status status = integrate(team, run, work, progress, progress.step, stop.step - progress.step, halvings, !loaded || stop.stale, attempt);
    loaded = status == FINE && halvings == 0;
    if (status == BLOWN_UP && halvings < progress.max_halvings) {
      halvings++;
      continue;
    }
    if (status == FINE) {
      if (stop.frame >= 0) measure(team, run, work, stop.frame);
      if (team.any(store_state(team, run, work, state, stop.frame))) status = OUT_OF_IMAGES;
    }
    if (status != FINE) {
      if (team.leads()) progress.status = status;
      return;
    }
    if (team.leads()) {
      const int deepest = halvings > progress.deepest ? halvings : progress.deepest;
      if (stop.frame >= 0) launch.totals[stop.frame].halvings = deepest;
      progress.deepest = stop.frame >= 0 ? 0 : deepest;
      progress.retries += halvings;
      progress.step = stop.step;
      progress.stop++;
      progress.kept = loaded && !IN_SHARED;
      progress.side = work.side;
    }
    halvings = 0;
    team.sync();
  }
}
