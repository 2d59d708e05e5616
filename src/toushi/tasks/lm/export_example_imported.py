"""In this folder: echo PROMPT | python example.py"""

import ctranslate2
import tokenizers

tokenizer = tokenizers.Tokenizer.from_file("tokenizer.json")
prompt = tokenizer.encode(input()).tokens
generator = ctranslate2.Generator(".")
(result,) = generator.generate_batch([prompt], max_length=20, include_prompt_in_result=False)
print(tokenizer.decode(result.sequences_ids[0]))
