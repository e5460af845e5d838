"""Everything that is particular to a trainer, one record each.

`grpotop.interpret.trainer` detects which trainer wrote a log, and from then on only that record applies.
What must be looked for before that, such as the names of files, is gathered in `recognition`.
"""

from grpotop.trainers.areal import AREAL
from grpotop.trainers.art import ART
from grpotop.trainers.easy_r1 import EASY_R1
from grpotop.trainers.nemo_rl import NEMO_RL
from grpotop.trainers.open_instruct import OPEN_INSTRUCT
from grpotop.trainers.openrlhf import OPENRLHF
from grpotop.trainers.prime_rl import PRIME_RL
from grpotop.trainers.roll import ROLL
from grpotop.trainers.sky_rl import SKY_RL
from grpotop.trainers.slime import SLIME
from grpotop.trainers.swift import SWIFT
from grpotop.trainers.tinker import TINKER
from grpotop.trainers.trl import TRL
from grpotop.trainers.tunix import TUNIX
from grpotop.trainers.verl import VERL

TRAINERS = (
    TRL,
    SWIFT,
    EASY_R1,
    VERL,
    OPENRLHF,
    NEMO_RL,
    SLIME,
    SKY_RL,
    PRIME_RL,
    AREAL,
    TINKER,
    OPEN_INSTRUCT,
    ART,
    TUNIX,
    ROLL,
)
"""Add a new trainer at the end. The order plays no part in detection."""
