"""In this folder: echo PROMPT | python example.py"""

import ctranslate2
import sentencepiece

sp = sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
prompt = sp.encode("\n" + input(), out_type=str)  # a prompt starts a line
generator = ctranslate2.Generator(".")
# include_prompt_in_result=False is faster, but gives wrong scores with --positions relative.
(result,) = generator.generate_batch([prompt], max_length=len(prompt) + 19)
print(sp.decode(result.sequences_ids[0][len(prompt) :]))
