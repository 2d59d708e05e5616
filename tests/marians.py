"""A Marian model with random weights, in the files and the layout of OPUS-MT."""

import json

import sentencepiece


def new_marian(folder, pairs, pieces, codes=(), **options):
    """The tokenizer's files are written. Saving the model is left to the caller."""
    import transformers

    folder.mkdir()
    names = ["</s>", "<unk>", *codes]
    for side, texts in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        with (folder / f"{side}.spm").open("wb") as file:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=file,
                vocab_size=pieces,
                hard_vocab_limit=False,
                character_coverage=1.0,
                num_threads=1,
                minloglevel=2,
            )
        model = sentencepiece.SentencePieceProcessor(model_file=file.name)
        names += model.id_to_piece([*range(3, len(model))])
    ids = {name: number for number, name in enumerate([*dict.fromkeys(names), "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(ids))
    (folder / "tokenizer_config.json").write_text('{"source_lang": "zho", "target_lang": "eng"}')
    sizes = {"vocab_size": len(ids), "d_model": 32, "max_position_embeddings": 64}
    sizes |= {"pad_token_id": ids["<pad>"], "decoder_start_token_id": ids["<pad>"]}
    sizes |= {"activation_function": "swish", "scale_embedding": True, "forced_eos_token_id": None}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 48}
    model = transformers.MarianMTModel(transformers.MarianConfig(**sizes | options))
    return model, transformers.MarianTokenizer.from_pretrained(folder)
