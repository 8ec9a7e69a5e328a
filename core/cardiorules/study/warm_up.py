"""A small study that imports and loads what a user's first one needs."""

from __future__ import annotations

import gc

from cardiorules.io.readers import read_table
from cardiorules.progress import Progress
from cardiorules.resources import SAMPLES, Sample
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config


def run_sample_study(sample: Sample = SAMPLES[0], progress: Progress | None = None) -> None:
    run = run_study(read_table(sample.path), build_config(test="split"), progress).runs[0]
    _ = run.scores, run.rules.test_result
    # A full garbage collection would traverse every imported library.
    gc.freeze()
