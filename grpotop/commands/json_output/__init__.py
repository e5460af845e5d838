"""Most of the JSON that the commands print. Users' scripts depend on its keys, so they must stay stable."""
