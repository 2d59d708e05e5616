"""In this folder: echo SENTENCE | python example.py"""

import ctranslate2
import sentencepiece

sp = sentencepiece.SentencePieceProcessor(model_file="tokenizer.model")
translator = ctranslate2.Translator(".")
results = translator.translate_batch([sp.encode(input(), out_type=str)], beam_size=4)
print(sp.decode(results[0].hypotheses[0]))
