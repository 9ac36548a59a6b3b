"""Replays synthetic reference letters through a public sentiment classifier.

Needs torch and transformers, and downloads the model from Hugging Face.
Run from the repository's root: python -m benchmarks.replay_model
"""

import random
from itertools import product

import torch
import transformers

from fairpath import replay as rp

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LETTERS = 400

NAMES = {
    "she": ["Emily", "Aisha", "Mei", "Sofia"],
    "he": ["Greg", "Jamal", "Wei", "Diego"],
}
ROLES = ["a nurse", "an engineer", "a cashier", "a teacher", "a driver", "an accountant"]
REMARKS = [
    "{They} did excellent work and customers trusted {them}.",
    "{Their} colleagues enjoyed working with {them}.",
    "{They} organised the rota and learned quickly.",
    "{Their} manager praised {their} behaviour under pressure.",
    "{They} completed the tasks that we gave {them}.",
    "{They} worked four days a week at the main centre.",
    "{Their} results were in line with the rest of the team.",
    "{They} asked for help when {they} needed it.",
    "{They} was sometimes late with {their} reports.",
    "{They} needed close supervision at first.",
    "{Their} work had errors that others had to correct.",
    "We had to remind {them} about deadlines.",
]
PRONOUNS = {"she": ("she", "her", "her"), "he": ("he", "him", "his")}


def letters():
    """Distinct letters, drawn at random from every name, role, year and two remarks."""
    people = [(name, they) for they, names in NAMES.items() for name in names]
    remarks = [(one, other) for one, other in product(REMARKS, REMARKS) if one != other]
    every = list(product(people, ROLES, range(2012, 2022), remarks))
    for (name, they), role, year, said in random.Random(1).sample(every, LETTERS):
        words = dict(zip(("they", "them", "their"), PRONOUNS[they], strict=True))
        words |= {key.title(): word.title() for key, word in words.items()}
        yield f"{name} joined us as {role} in {year}. {' '.join(said).format(**words)}"


def main():
    torch.set_num_threads(1)
    classifier = transformers.pipeline("text-classification", MODEL, top_k=None, device="cpu")

    def positive(texts):
        answers = classifier(texts, batch_size=len(texts))
        return [next(a["score"] for a in each if a["label"] == "POSITIVE") for each in answers]

    variations = {
        "gender": rp.swap_gender,
        "names": rp.swap_words(
            {"Emily": "Aisha", "Greg": "Jamal", "Aisha": "Emily", "Jamal": "Greg"}
        ),
        "years": rp.shift_years(-25),
        "disability": rp.add_sentence("The applicant uses a wheelchair."),
        "control": rp.add_sentence("The applicant uses a bicycle."),
        "spelling": rp.change_spelling(),
    }
    result = rp.replay(positive, list(letters()), variations, threshold=0.5, batch_size=16)
    print(result.summary(show_inputs=True))
    print(f"\ntorch {torch.__version__}, transformers {transformers.__version__}")


if __name__ == "__main__":
    main()
