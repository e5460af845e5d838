"""The boxes, other than charts, that a `PanelGrid` can hold."""
