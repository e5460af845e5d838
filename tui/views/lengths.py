"""View 3: are we hitting the length cap?"""

from grpotop.model import Role
from grpotop.tui.charts import present, role_chart
from grpotop.tui.scene import Scene
from grpotop.widgets.board import Sheet


def sheet(scene: Scene) -> Sheet:
    panels = (
        role_chart(scene, Role.LENGTH, Role.LENGTH_MIN, Role.LENGTH_MAX, cap_in_view=True),
        role_chart(scene, Role.TRUNCATION),
        role_chart(scene, Role.TERMINATED, Role.TERMINATED_MIN, Role.TERMINATED_MAX, cap_in_view=True),
        role_chart(scene, Role.LENGTH_MAX) if scene.compared else None,
    )
    return Sheet(present(panels))
