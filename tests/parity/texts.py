"""What the tests tokenize and ask."""

import csv
import json
import os
import random
from pathlib import Path

TOPICS = ["the tides", "a sorting algorithm", "sourdough", "prime numbers", "the Roman Empire"]
QUESTIONS = [
    question.format(topic)
    for question in [
        "Explain {} to a child.",
        "Write a haiku about {}.",
        "List three facts about {}:\n1.",
        "Translate into French: I'm reading about {}.",
        "Why should anyone care about {}?",
        "Ann owns 12 books on {} and lends 5. Bob doesn't return 2. How many has she at home?",
        "def describe():\n    '''Prints a line about {}.'''",
        "用中文介绍 {} 🙂",
        "{}",
        "Summarise: we met on 3 May 2021 to discuss {}, ran out of time, and agreed to meet again in June.",
    ]
    for topic in TOPICS
]

AWKWARD = [
    *["", " ", "  ", "\n", "\t", " a", "a ", "  two  spaces  ", "a\r\nb\r\n\r\n", "\n\n\n x \n", " \t \n \t "],
    *["no\u00a0break", "wide\u3000space", "thin\u2009\u200bzero", "line\u2028para\u2029", "\u0085next", "\ufeffmark"],
    *["a\u180e b", "\x1c\x1d \x1e\x1f", "nul\x00byte", "\x7f\x0b\x0c", "▁ already ▁▁ marked", "\ufffd"],
    *["🙂", "👩‍👩‍👧‍👦 family", "🇯🇵🇧🇷", "👍🏽!!", "☺️ ❤️‍🔥", "1️⃣2️⃣", "𝔘𝔫𝔦𝔠𝔬𝔡𝔢"],
    *["你好，世界。", "日本語のテキスト、カタカナ", "한국어 문장", "𠮷野家", "ＦＵＬＬ　ｗｉｄｔｈ１２３"],
    *["مرحبا بالعالم", "שָׁלוֹם", "नमस्ते दुनिया", "สวัสดีครับ", "Привет, мир", "e\u0301 é A\u030a Å ﬁ ſ"],
    *["I'm he'S they'LL we'd o'clock ’s", "1234567890 3.14 1,000 ٣٤٥ ½ Ⅷ x²", "a_b-c/d\\e <0x41> ''s"],
    *[
        "<s>",
        "</s> after",
        "a<s>b </s> c",
        "<|endoftext|>",
        "x <|im_start|>user\n<|im_end|> ",
        "<|im_start",
        "<think> a",
    ],
    *["a <mask> b", "a<mask>b", "<pad>  x", "herd herds a-herd", "[INST] hi [/INST]"],
    "a" * 5000,
    " " * 3000 + "x",
]


def shuffled_texts(count=300):
    """Random runs of the awkward texts' characters and words."""
    draw = random.Random(1)
    short = [text for text in AWKWARD if len(text) < 100]
    parts = [*"".join(short), *short, *QUESTIONS[5].split(" "), *" " * 60]
    return ["".join(draw.choices(parts, k=draw.randint(1, 20))) for _ in range(count)]


def extra_prompts():
    folder = os.environ.get("PROMPTHERD_TEST_PROMPTS")
    return read_prompts(folder) if folder else []


def read_prompts(folder):
    """Every text in the folder's JSONL, CSV, TSV and plain files."""
    texts = []
    for path in sorted(Path(folder).iterdir()):
        with path.open(encoding="utf-8", newline="") as file:
            if path.suffix == ".jsonl":
                texts += [value for line in file for value in json.loads(line).values() if isinstance(value, str)]
            elif path.suffix == ".csv":
                texts += [cell for row in csv.reader(file) for cell in row]
            else:
                texts += [cell for line in file for cell in line.rstrip("\n").split("\t")]
    return list(dict.fromkeys(texts))
