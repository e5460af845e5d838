"""Prefixes as real launchers and log collectors write them, and the ways in which they are added."""

import re

# `{second}` stands for a part of the time that changes from line to line.
TIMES = {
    "ts": "Mar 02 10:00:{second} ",
    "ts, with brackets": "[2026-03-02 10:00:{second}] ",
    "ts, with Unix time": "17724456{second}.123456 ",
    "a time of day": "10:00:{second} ",
    "date": "Mon Mar  2 10:00:{second} UTC 2026: ",
    "a time and a dash": "2026/03/02 10:00:{second} - ",
    "a time and a bar": "2026-03-02 10:00:{second},123 | ",
    "CloudWatch": "2026-03-02T10:00:{second}.123Z\t",
    "kubectl --timestamps": "2026-03-02T10:00:{second}.123456789+08:00 ",
    "a container runtime": "2026-03-02T10:00:{second}.123456789Z stdout F ",
    "GitHub Actions": "train\tRun the job\t2026-03-02T10:00:{second}.1234567Z ",
    "ts, with the time elapsed": "1{second}.123456 ",
    "Airflow": "[2026-03-02, 10:00:{second} UTC] {{pod_manager.py:472}} INFO - [base] ",
    "Kaggle": "1{second}.4s 55 ",
}
MACHINES = {
    "journalctl": "Mar 02 10:00:{second} gpu01 python[4121]: ",
    "journalctl -o short-iso": "2026-03-02T10:00:{second}+0100 trainbox run.sh[4121]: ",
    "journalctl -o short-full": "Mon 2026-03-02 10:00:{second} CET gpu01.lab grpo.service[7]: ",
    "journalctl -o short-monotonic": "[ 51{second}.123456] gpu01 python3[4121]: ",
    "syslog": "Mar  2 10:00:{second} gpu01 grpo: ",
    "kubectl --prefix": "[pod/grpo-test-0/trainer] ",
    "kubetail": "[grpo-7d9c6b5f4-x2k9p] ",
    "stern": "grpo-7d9c6b5f4-x2k9p trainer ",
    "aws logs tail": "2026-03-02T10:00:{second}.123000+00:00 grpo/default/3f2a9c1e ",
    "Google Cloud": "INFO\t2026-03-02 10:00:{second} +0000\tworkerpool0-0\t",
    "Heroku": "2026-03-02T10:00:{second}.123456+00:00 app[worker.1]: ",
    "Docker Compose": "\x1b[36mtrainer-1  | \x1b[0m",
    "Docker Swarm": "grpo.1.k3j2h1g0f9e8@node-a    | ",
    "pdsh": "node1: ",
    "pdsh, with an address": "10.0.0.5: ",
    "pdsh, with a domain": "gpu-a.cluster.local: ",
    "pdsh, in capitals": "DGX-H100-07: ",
    "srun --label": " 0: ",
    "mpirun --tag-output": "[1,0]<stdout>:",
    "SageMaker": "[1,mpirank:0,algo-1]<stderr>:",
    "Intel MPI": "[0] ",
    "torchrun --tee": "[default0]:",
    "TorchX": "trainer/0 [0]:",
    "SkyPilot": "\x1b[36m(head, rank=0, pid=2211)\x1b[0m ",
    "Determined": "[2026-03-02T10:00:{second}.123456Z] 3f2a9c1e [rank=0] || ",
    "a rank in words": "[Rank 0/8] ",
    "a host in angle brackets": "<node1> ",
    "a name in brackets": "[trainer] ",
}
PREFIXES = TIMES | MACHINES


def after_line_feeds(text):
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def after_carriage_returns_too(text):
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def prefixed(data, prefix, split=after_line_feeds):
    lines = split(data.decode(errors="surrogateescape"))
    text = "".join(prefix.format(second=f"{number % 60:02}") + line for number, line in enumerate(lines))
    return text.encode(errors="surrogateescape")
