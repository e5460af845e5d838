"""View 4: how the optimiser is faring."""

from grpotop.model import Role
from grpotop.tui.charts import present, role_chart, role_charts
from grpotop.tui.scene import Scene
from grpotop.widgets.board import Sheet


def sheet(scene: Scene) -> Sheet:
    clip = role_chart(scene, Role.CLIP, Role.CLIP_LOW, Role.CLIP_HIGH)
    sides = () if clip and not scene.compared else (Role.CLIP_LOW, Role.CLIP_HIGH)
    optimiser = (Role.KL, Role.ENTROPY, Role.GRAD_NORM, Role.LOSS, Role.LEARNING_RATE)
    sampler = (Role.LOGP_GAP, Role.PROB_GAP, Role.SAMPLER_KL, Role.SAMPLING_RATIO)
    return Sheet(present([clip, *role_charts(scene, *sides, *optimiser, *sampler)]))
