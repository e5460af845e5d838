"""The JSON that `checkpoints` prints."""

from grpotop.analysis.checkpoint_ranking import Ranking
from grpotop.analysis.checkpoints import ScoredCheckpoint
from grpotop.commands.json_output.runs import run_json
from grpotop.commands.json_output.values import (
    JsonObject,
    utf8,
)
from grpotop.model.run import Run


def ranking_json(run: Run, ranking: Ranking) -> JsonObject:
    """Describe a run and its checkpoints, for `checkpoints`."""
    best_by = None
    if ranking.best:
        best_by = "eval" if ranking.by_validation else "reward"
    return {
        **run_json(run),
        "checkpoints": [_checkpoint_json(row, ranking) for row in ranking.rows],
        "best_by": best_by,
        "within_noise": ranking.is_within_noise,
    }


def _checkpoint_json(row: ScoredCheckpoint, ranking: Ranking) -> JsonObject:
    checkpoint = row.checkpoint
    return {
        "step": checkpoint.step,
        "path": utf8(checkpoint.path),
        "eval": row.evaluation,
        "eval_estimate": row.estimate,
        "reward": row.reward,
        "marks": ranking.marks(checkpoint),
        "stale": checkpoint.is_stale,
        "weights": checkpoint.has_weights,
    }
