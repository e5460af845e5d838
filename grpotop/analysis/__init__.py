"""Series to meaning: roles, smoothing, the reward breakdown, progress and health. All pure."""
