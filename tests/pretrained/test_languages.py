"""The codes of --languages, and the licence that an import prints."""

import pytest

import toushi
from toushi.pretrained.hub import ModelFiles
from toushi.pretrained.languages import list_scripts, match_language, write_ordinary_code
from toushi.pretrained.licence import report_licence

NLLB = "aka_Latn twi_Latn arb_Arab ary_Arab eng_Latn hau_Latn kor_Hang nob_Latn srp_Cyrl swh_Latn"
NLLB = [*NLLB.split(), "tgl_Latn", "yue_Hant", "zho_Hant", "zho_Hans", "kas_Deva", "kas_Arab"]
M2M100 = ["__en__", "__no__", "__tl__", "__zh__"]
MARIAN = [">>cmn<<", ">>cmn_Hant<<", ">>cmn_Hans<<", ">>fr_CA<<", ">>fr<<", ">>pt_BR<<", ">>por<<"]


@pytest.mark.parametrize(
    ("codes", "typed", "own", "recorded"),
    [
        (NLLB, "zh", "zho_Hans", "zh-Hans"),
        (NLLB, "zh-TW", "zho_Hant", "zh-TW"),
        (NLLB, "ZH_cn", "zho_Hans", "zh-CN"),
        (NLLB, "zho_Hant", "zho_Hant", "zh-Hant"),
        (NLLB, "en-GB", "eng_Latn", "en-GB"),
        (NLLB, "eng_Latn", "eng_Latn", "en"),
        (NLLB, "ha", "hau_Latn", "ha"),
        (NLLB, "ar", "arb_Arab", "ar"),
        (NLLB, "ko", "kor_Hang", "ko"),
        (NLLB, "ks", "kas_Arab", "ks"),
        (NLLB, "no", "nob_Latn", "no"),
        (NLLB, "sw", "swh_Latn", "sw"),
        (NLLB, "tl", "tgl_Latn", "tl"),
        (NLLB, "tw", "twi_Latn", "tw"),
        (M2M100, "zh", "__zh__", "zh-Hans"),
        (M2M100, "fil", "__tl__", "fil"),
        (M2M100, "eng_Latn", "__en__", "en"),
        (MARIAN, "zh", ">>cmn_Hans<<", "zh-Hans"),
        (MARIAN, "zh-HK", ">>cmn_Hant<<", "zh-HK"),
        (MARIAN, "fr-BE", ">>fr<<", "fr-BE"),
        (MARIAN, "pt", ">>por<<", "pt"),
        (MARIAN, ">>pt_BR<<", ">>pt_BR<<", "pt-BR"),
    ],
)
def test_an_ordinary_code_finds_the_models_own(codes, typed, own, recorded):
    assert match_language(typed, codes) == own
    assert write_ordinary_code(typed, own) == recorded


def test_a_script_that_the_model_does_not_write_is_refused():
    for codes, typed, nearest in [(M2M100, "zh-TW", "__zh__"), (NLLB, "sr-Latn", "srp_Cyrl")]:
        with pytest.raises(toushi.InputError, match=f"nearest are: {nearest}"):
            match_language(typed, codes)
    assert match_language("zh-TW", M2M100, is_source=True) == "__zh__"


@pytest.mark.parametrize("typed", ["Hausa", "豪萨语", "hua"])
def test_a_refusal_lists_the_nearest(typed):
    with pytest.raises(toushi.InputError, match=r"nearest are: hau_Latn \(Hausa\)"):
        match_language(typed, NLLB)


def test_a_language_has_every_script_that_it_is_written_in():
    assert list_scripts("__sr__") == {"Cyrl", "Latn"}
    assert list_scripts("jpn_Jpan") == {"Hani", "Hira", "Kana"}
    assert "Olck" in list_scripts("sat_Beng")  # NLLB's code names the wrong script


@pytest.mark.parametrize(
    ("card", "said"),
    [
        ("---\nlicense: mit\n---\nlicense: cc-by-nc-4.0", "Licence: mit."),
        ('\ufeff---\r\ntags:\r\n- a\r\nlicense: "cc-by-nc-4.0"\r\n---', "forbids commercial use"),
        ("---\nlicense:\n- apache-2.0\n---", "Licence: apache-2.0."),
        ("---\nlicense: other\nlicense_name: x-research\n---", "x-research. It forbids"),
        ("---\nlicense: ncsa\n---", "Licence: ncsa."),
        ("# A model", "No licence"),
    ],
)
def test_the_licence_is_read_from_the_model_card(tmp_path, capsys, card, said):
    (tmp_path / "README.md").write_bytes(card.encode())
    report_licence(ModelFiles(str(tmp_path)))
    printed = "".join(capsys.readouterr())
    assert said in printed
    assert ("forbids" in printed) == ("forbids" in said)
