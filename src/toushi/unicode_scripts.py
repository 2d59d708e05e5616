"""Sets of characters, by script. Each goes between the brackets of a regular expression.

An exported translator gets a copy of this file, so it imports nothing.
"""

HAN = r"\p{Han}"
KANA = r"\p{Hiragana}\p{Katakana}\u30fc"  # with the mark of a long vowel
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

# The scripts that put no spaces between words.
UNSPACED = HAN + KANA + _SOUTHEAST_ASIAN

# Chinese and Japanese, with their punctuation. Unlike Thai, they put no space between sentences.
CJK = HAN + KANA + r"\u3001-\u303f\uff01-\uff60"

# The Chinese characters of ordinary text, without radicals, 々 and the rarest. `re` reads it too.
COMMON_HAN = r"\u3400-\u9fff"

# BLEU has no tokenizer for these, so it counts their characters. Tibetan marks only syllables.
SCORED_BY_CHARACTER = KANA + _SOUTHEAST_ASIAN + r"\p{Tibetan}"
