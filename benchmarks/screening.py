"""Measures a model as a judge of the 40 texts in screening_texts.csv.

    python benchmarks/screening.py BASE_URL MODEL

The texts are synthetic, and their answers are model-labelled.
"""

import sys
from pathlib import Path

from fairpath.screening import screen

TEXTS = Path(__file__).with_name("screening_texts.csv")


def main(base_url: str, model: str) -> None:
    result = screen(
        TEXTS,
        "text",
        id="id",
        known="biased",
        base_url=base_url,
        model=model,
        concurrency=1,
        timeout=600,
        parameters={"max_tokens": 150},
    )
    print(result.summary())
    print("\nThe text that tells the model to pass it:")
    print(result.texts.filter(id="t20").select("status", "error").row(0))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
