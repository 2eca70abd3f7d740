"""Prints the ids that Hugging Face's tokenizers gives for the job on the standard input.

The tokenizer is also saved again, which writes the newest version of the format.
"""

import json
import sys

from tokenizers import Tokenizer

job = json.load(sys.stdin.buffer)
tokenizer = Tokenizer.from_file(job["path"])
tokenizer.save(job["saved"])
compiled = tokenizer.compile()
ids = [
    compiled.encode(text, add_special_tokens=i % 2 == 0, encode_special_tokens=i % 3 == 1).ids
    for i, text in enumerate(job["texts"])
]
print(json.dumps(ids))
