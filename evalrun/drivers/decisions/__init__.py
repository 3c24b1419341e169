"""What the drivers of typed decisions share: corpora, answers, prompts and calibration."""
