"""A tiny random Llama, saved by transformers with one of the family's two kinds of tokenizer."""

import tokenizers
import torch
from samples import grammar_pairs
from tokenizers import decoders, models, normalizers, processors

SPECIAL = ["<unk>", "<s>", "</s>"]


def saved_llama(folder, byte_level=True, template=None, **options):
    import transformers

    texts = [" ".join(pair) for pair in grammar_pairs()[:100]]
    if byte_level:
        pieces = tokenizers.ByteLevelBPETokenizer()
        pieces.train_from_iterator(texts, 400, show_progress=False, special_tokens=SPECIAL)
        pieces = tokenizers.Tokenizer.from_str(pieces.to_str())
    else:
        letters = sorted({*"".join(texts).replace(" ", "▁")})
        names = [*SPECIAL, *(f"<0x{byte:02X}>" for byte in range(256)), *letters]
        # As in Llama 2, runs of spaces have low ids, and are merged last.
        names += ["▁▁", "▁▁▁▁", "▁h", "▁ha"]
        vocabulary = {name: number for number, name in enumerate(names)}
        merges = [("▁", "h"), ("▁h", "a"), ("▁", "▁"), ("▁▁", "▁▁")]
        pieces = tokenizers.Tokenizer(models.BPE(vocabulary, merges, byte_fallback=True))
        pieces.normalizer = normalizers.Sequence(
            [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        )
        pieces.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
        pieces.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces, bos_token="<s>", eos_token="</s>", chat_template=template
    )
    sizes = {"vocab_size": len(tokenizer), "hidden_size": 32, "intermediate_size": 48}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    sizes |= {"max_position_embeddings": 128}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes | options))
    for parameter in model.eval().requires_grad_(False).parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


TEMPLATE = (
    "{% for x in messages %}{{ bos_token + x.role + '\\n' + x.content + eos_token + '\\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ bos_token }}assistant\n{% endif %}"
)
