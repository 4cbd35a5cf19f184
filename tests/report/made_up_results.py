"""Results with every section filled, from smooth made-up curves."""

import numpy as np

PUBLISHED = {0: 225, 4: 345, 10: 754}


def _group(f, **more):
    return {"label": f"f = {f}", "where": {"f": f}, "f": f, **more}


def melting():
    rng = np.random.default_rng(1)
    grids = {f: star + np.arange(-5, 7) * 20.0 for f, star in PUBLISHED.items()}
    stars = {f: star + 10 for f, star in PUBLISHED.items()}
    papers = {f: {"value": star, "error": 5, "method": "confusion"} for f, star in PUBLISHED.items()}
    solid = {f: 1 / (1 + np.exp((stars[f] - grid) / 12)) for f, grid in grids.items()}
    share = np.arange(1, 12) / 12
    baseline = np.maximum(share, 1 - share)
    w = np.maximum(baseline, 1 - abs(share - 0.5))
    folds = [
        {"name": f"replica {k}", "accuracy": w - rng.uniform(0, 0.02, 11), "value": None} for k in range(3)
    ]
    network = {"name": "dense", "pixels": 112, "epochs": 4}

    def choice(threshold, shift):
        found = [
            _group(f, seen=True, value=s + shift, crossings=[s + shift], status="ok")
            for f, s in stars.items()
        ]
        return {"threshold": threshold, "score": 0.99 + shift / 400, "transitions": found}

    thresholds, r = np.geomspace(0.002, 0.2, 20), np.linspace(0.1, 4, 30)
    return {
        "along": "gamma", "across": "f", "phases": ["liquid", "solid"], "settings": network, "ceiling": 0.995,
        "method": ["A network with a head for each split."], "notes": [],
        "transitions": [_group(f, along="gamma", value=s - 5, low=s - 12, high=s + 3, converged=f != 4,
                               changes=["orientational order", "defects"]) for f, s in stars.items()],
        "sweeps": [_group(f, answer="found", summary="found", advice="add", suggest=[], paper=papers[f],
                          order={"defects": _group(f, points=grid, values=1 - solid[f], errors=[0.01] * 12)})
                   for f, grid in grids.items()],
        "confusion": [
            _group(f, value=stars[f], error=10, converged=f != 4, summary="found", points=grid,
                   splits=grid[1:] - 10, accuracy=w, baseline=baseline, folds=folds, held_out="replicas",
                   test_frames=3600, drifting=["gamma=345"] * (f == 4), suggest=[stars[f]], network=network,
                   paper=papers[f])
            for f, grid in grids.items()
        ],
        "criterion": {"model": "models/criterion", "frames": 900, "curves": [
            _group(f, seen=f < 10, points=grid, confidence_low=1 - solid[f], confidence_high=solid[f],
                   crossings=[stars[f]], value=stars[f], error=4, paper=papers[f])
            for f, grid in grids.items()
        ]},
        "evaluation": [{
            "name": "diffusion", "label": "D", "log": True, "thresholds": thresholds,
            "paper_threshold": 0.025,
            "scores": 0.99 - 0.05 * np.log(thresholds / 0.03) ** 2,
            "best": {**choice(0.03, 0), "range": [0.02, 0.04]}, "conventional": choice(0.086, -25),
            "curves": [_group(f, points=grid, values=0.1 * (1 - solid[f]) - 1e-4, errors=[None] * 12)
                       for f, grid in grids.items()],
        }],
        "probe": [_group(4, resolution=25, centres=grids[4], accuracy=0.5 + 2 * solid[4] * (1 - solid[4]),
                         folds=[], transitions=[{"value": 355, "error": 10}], summary="one transition")],
        "finite_size": [_group(4, consistent=True, sizes=[
            {"n": n, "value": 355, "error": 10, "index": 1} for n in (1936, 2916)])],
        "snapshots": [_group(4, value=value, phase=phase, box=[11, 10], x=rng.uniform(0, 11, 110),
                             y=rng.uniform(0, 10, 110), psi6=rng.random(110))
                      for value, phase in ((245, "liquid"), (465, "solid"))],
        "feature_maps": [_group(4, value=465, layer=k, image=rng.integers(256, size=(13, 13)))
                         for k in (1, 2, 3)],
        "structure": [_group(4, value=value, r=r, g=1 + np.sin(value * r / 50) / r, k=r, s=1 / r, density=r,
                             density_pdf=np.exp(-r)) for value in (245, 465)],
        "paper": {"citation": "Guo, Ai and He", "points": [
            {"f": f, "gamma": star, "error": 5, "method": "confusion"} for f, star in PUBLISHED.items()]},
    }  # fmt: skip


def mixture():
    rng = np.random.default_rng(2)
    grid = [(f, fraction) for f in (100.0, 50.0, 20.0) for fraction in (0.008, 0.1, 0.5)][:-1]
    heads = [{"setting": k, "f": f, "active_fraction": a, "variant": "", "label": f"f={f:g}, a={a}"}
             for k, (f, a) in enumerate(grid)]  # fmt: skip

    def row(head, gain=0.0, features="voronoi", frames=1):
        accuracy = 0.5 + 0.004 * head["f"] * (1 - 1.5 * head["active_fraction"]) + gain
        scores = dict.fromkeys(("accuracy", "sensitivity", "specificity"), accuracy)
        rest = {"features": features, "frames": frames, "error": 0.01, "precision": 0.133, "rows": 99}
        return {**head, **scores, **rest, "split": "runs", "model": features}

    angles = np.arange(6) * np.pi / 3
    corners = 0.55 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    cell = {"vertices": corners, "centroid": [0.1, 0], "neighbors": 1.7 * corners[:, ::-1], "offset": 0.1}
    values, time = rng.normal(size=(3, 200)), np.geomspace(0.1, 10, 8)
    return {
        "dim": 2, "notes": ["One setting was skipped."],
        "settings": [{**head, "params": {"kind": "kob-andersen", "f": head["f"]}, "runs": 4, "frames": 800,
                      "base_rate": head["active_fraction"], "split": "runs"} for head in heads],
        "accuracy": [*map(row, heads), row(heads[0], 0.02, "shells"),
                     row(heads[2], 0.3, "pseudo-static", 100)],
        "pseudo_static": [row(heads[2], 0.15 * k, "pseudo-static", 10**k) for k in range(3)],
        "transfer": [{**row(head, -0.02 * k), "trained_on": heads[k]} for k in (0, 1, 3) for head in heads],
        "baseline": [{**row(heads[0], -0.01), "trees": row(heads[0])["accuracy"]}],
        "gains": [{**heads[0], "features": "shells", "gain": 0.02, "error": 0.005, "wins": True}],
        "shap": {**heads[0], "features": ["centroid_offset", "volume", "type"], "importance": [1, 0.5, 0.1],
                 "values": values * [[1], [0.5], [0.1]], "feature_values": values},
        "cells": {**heads[0], "active": [cell] * 2, "passive": [cell] * 2},
        "msd": [{**heads[0], "time": time, "active": 50 * time**2, "passive": 0.1 * time}],
        "snapshot": {**heads[0], "box": [9, 9], "x": rng.uniform(0, 9, 90), "y": rng.uniform(0, 9, 90),
                     "probability": [None, *rng.random(89)], "active": [1] + [0] * 89},
    }  # fmt: skip


def results(**chapters):
    data = {"runs": 24, "frames": 6000}
    return {"version": "0.1.0", "study": "seed = 1", "device": "cpu", "ranks": 1, "data": data, **chapters}
