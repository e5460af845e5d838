import pytest

from grpotop.jobs.command_lines import job_kind
from grpotop.model.job import JobKind

TRAINERS = """
python train_grpo_merged_lora.py
python3 -u /code/train_and_eval.py --reward eval.py
python grpo_preserve_format.py
python -m verl.trainer.main_ppo data.x=1
python /venv/bin/accelerate launch --config_file z.yaml run.py
python /venv/bin/swift rlhf --rlhf_type grpo
python -m torch.distributed.run --nproc_per_node 8 main.py
python main.py --config conf/grpo.yaml
"""
POSSIBLE = """
python main.py --model my-grpo --output_dir grpo_out
python grpo_with_eval.py
ray::TaskRunner.run
ray::WorkerDict.actor_rollout_generate_sequences
"""
OTHERS = """
python push_to_hub.py --output_dir grpo
python eval_grpo.py
python merge_grpo_lora.py
python plot_training.py
python /venv/bin/trl vllm-serve --model m
python /venv/bin/vllm serve m
python -m vllm.entrypoints.openai.api_server
python -m sglang.launch_server
python /venv/bin/accelerate launch evaluate.py
python -c from multiprocessing.spawn import spawn_main
tee train.log
bash train.sh
"""


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (line, kind)
        for lines, kind in ((TRAINERS, JobKind.TRAINER), (POSSIBLE, JobKind.POSSIBLE_TRAINER), (OTHERS, None))
        for line in lines.strip().splitlines()
    ],
)
def test_what_a_command_line_says(line, kind):
    assert job_kind(line.split()) is kind
