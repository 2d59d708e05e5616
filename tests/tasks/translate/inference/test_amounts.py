"""The check of amounts and dates."""

from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st
from unicode_rbnf import RbnfEngine

from toushi.data.readers.sides import Side
from toushi.tasks.translate.inference.checks.amounts import check_amounts
from toushi.tasks.translate.inference.checks.amounts.languages import guess_language
from toushi.tasks.translate.inference.checks.faults import Expectations


def check(source, output, languages):
    sides = (Side(language=code) for code in languages.split(">"))
    return [*check_amounts(source, output, Expectations(*sides))]


def list_repairs(source, output, languages):
    repairs = filter(None, (fault.repair for fault in check(source, output, languages)))
    return [(source[repair.start : repair.end], repair.text) for repair in repairs]


@pytest.mark.parametrize(
    ("chinese", "english"),
    [
        ("他有两万元。", "He has twenty thousand yuan."),
        ("他有10多万元。", "He has more than 100,000 yuan."),
        ("范围是300万到500万。", "The range is 3 to 5 million."),
        ("有三到五百万人。", "There are between three and five million people."),
        ("花了20 亿美元。", "It cost $2 billion."),
        ("有一百五十万人。", "There are one point five million people."),
        ("他在5月3日来。", "He comes on the third of May."),
        ("一九八四年十二月七日", "December 7th, nineteen eighty-four"),
        ("2024年5月3日", "2024-05-03"),
        ("2024年5月3日", "3/5/2024"),
        ("今天零下五度。", "It is five degrees below zero."),
        ("水在摄氏100度沸腾。", "Water boils at 100°C."),
        ("涨了百分之八。", "It rose by 8 percent."),
        ("每天吃2次，每次3片。", "Take three tablets twice a day."),
        ("他八点半来。", "He comes at eight-thirty."),
        ("现在是七点四十五分。", "It's a quarter to eight."),
        ("他23点睡。", "He sleeps at 11 p.m."),
        ("要两个半小时。", "It takes 2.5 hours."),
        ("等三十秒。", "Wait thirty seconds."),
        ("他四十岁。", "He is forty."),
        ("这是十美元的钞票。", "This is a ten-dollar bill."),
        ("他住在三楼。", "He lives on the 3rd floor."),
        ("他有兩萬歐元。", "He has €20,000."),
        ("要两三年。", "It takes 2 or 3 years."),
        ("花了300万美元。", "It cost $3m."),
        ("那是20世纪80年代。", "That was in the 1980s."),
        ("三成的人打八五折。", "30% of them get 15% off."),
        ("这本书打八折。", "This book is 20% off."),
        ("全场8.5折。", "There is a fifteen percent discount."),
        ("打7-8折。", "It is 20 to 30% off."),
        ("打八折。", "It is 80% of the original price."),
        ("是原价的80%。", "It is 80% of the original price."),
        ("打五折。", "It is half price."),
        ("涨了三成五。", "It rose by 35%."),
        ("有两三成的人来。", "20 to 30% of them come."),
        ("有两三个人。", "There are two or three people."),
        ("我七八点回家。", "I go home at seven or eight o'clock."),
        ("我晚上七八点钟回家。", "I go home between 7 and 8 pm."),
        ("他十一二点才睡。", "He goes to bed at 11:00–12:00."),
        ("要一两天。", "It takes a couple of days."),
        ("有几十万人。", "There are a few hundred thousand people."),
        ("他八成带了三折伞，一波三折。", "He probably took his folding umbrella, after all."),
        ("有300人以上。", "There are more than 300 people."),
        ("十二月二日", "the second of December"),
        ("总共壹万贰仟元。", "It is 12,000 yuan in all."),
        ("他身高一米七五。", "He is 1.75 m tall."),
        ("买五公斤米。", "Buy 5 kg of rice."),
        ("这是20天的旅行。", "It is a 20 day trip."),
        ("这要一美元。", "It costs a dollar."),
        ("有五十万人。", "There are half a million people."),
        ("三分之二的人来了。", "Two thirds of them came."),
        ("四分之一的人来了。", "A quarter of them came."),
        ("二十几个人", "over twenty people"),
        # These have no amount on one side, or on either.
        ("两个人都来了。", "Both came."),
        ("我有一只猫。", "I have a cat."),
        ("这十分重要，千万别忘了。", "This is the one thing that matters."),
        ("他看了看四周，吃了三明治。", "He looked around and ate a sandwich."),
        ("我可以星期三来吗？", "May I come on Wednesday?"),
        ("有几百个十六进制数。", "There are hundreds of hexadecimal numbers."),
        ("无法打开 %2$s：%1$s", "%.250s: cannot open %-10s"),
    ],
)
def test_a_right_translation_passes_in_both_directions(chinese, english):
    assert check(chinese, english, "zh>en") == check(english, chinese, "en>zh") == []


@pytest.mark.parametrize(
    ("source", "output", "repairs"),
    [
        ("他有两万元。", "He has two dollars.", [("两万元", "20,000 yuan")]),
        ("他有两万元。", "He has 20,000 dollars.", [("两万元", "20,000 yuan")]),
        ("他有10多万元。", "He has 100,000 yuan.", [("10多万元", "over 100,000 yuan")]),
        ("他在5月3日来。", "He came in December.", [("5月3日", "May 3")]),
        ("他在5月3日来。", "He came on March 5.", [("5月3日", "May 3")]),
        ("二〇二四年五月三日", "May 3", [("二〇二四年五月三日", "May 3, 2024")]),
        ("今天零下5度。", "It's 5 degrees.", [("零下5度", "-5 degrees")]),
        ("他买了2斤苹果。", "He bought 2,000 apples.", [("2斤", "2 jin")]),
        ("每天吃2次，每次3片。", "Eat twice a day.", [("3", "3")]),
        ("这本书要$37。", "This book costs 37.", [("$37", "$37")]),
        ("他八点半来。", "He comes at eight.", [("八点半", "8:30")]),
        ("他是第二十一名。", "He is the first.", [("第二十一", "21st")]),
        ("有三块饼干。", "There are cookies.", [("三", "3")]),  # 块 is not always money
        ("这本书五十块。", "This book is fifty.", [("五十块", "50 yuan")]),
        ("我吃了三块。", "I ate.", [("三", "3")]),
        ("他生于一九八七年。", "He was born.", [("一九八七", "1987")]),
        ("每天吃2次，每次3片。", "Eat 2 or 3 times a day.", [("3", "3")]),
        ("要20天。", "It takes 20 day.", [("20天", "20 days")]),
        ("我有一公斤米。", "I have a kite.", [("一公斤", "1 kilogram")]),
        ("这要三块五。", "It is three.", [("三块五", "3.5 yuan")]),
        ("这本书打八折。", "This book is 80% off.", [("打八折", "20% off")]),
        ("全场8折。", "All is 8% off.", [("8折", "20% off")]),
        ("会员八五折。", "Members get 85 off.", [("八五折", "15% off")]),
        ("打了一折。", "It was 10% off.", [("打了一折", "90% off")]),
        ("三成的人来了。", "Three people came.", [("三成", "30%")]),
        ("有两三个人。", "There are 23 people.", [("两三", "2–3")]),
        ("我七八点回家。", "I go home at seven.", [("七八点", "7:00–8:00")]),
        ("要三四天。", "It takes three days.", [("三四天", "3–4 days")]),
        ("3只猫和3只狗", "3 cats and dogs", [("3", "3")]),
    ],
)
def test_a_wrong_english_translation_is_repaired(source, output, repairs):
    assert list_repairs(source, output, "zh>en") == repairs


@pytest.mark.parametrize(
    ("source", "output", "repairs"),
    [
        ("It is 3 to 5 million.", "是3到5000000。", [("3 to 5 million", "300万–500万")]),
        ("It costs forty dollars.", "要四十元。", [("forty dollars", "40美元")]),
        ("He is 86 years old.", "他86年。", [("86 years old", "86岁")]),
        ("It is more than 70 yuan.", "它比70元都多。", [("more than 70 yuan", "超过70元")]),
        ("One third came.", "一个人来了。", [("One third", "1/3")]),
        ("Use version 2.10.3.", "使用2.10版。", [("2.10.3", "2.10.3")]),
        ("It is thirty million.", "是三十百万。", [("thirty million", "3000万")]),
        ("It is -20°C.", "是20°C。", [("-20°C", "-20°C")]),
        ("It is 20% off.", "打二折。", [("20%", "20%")]),
        ("Take 5 mg.", "吃5克。", [("5 mg", "5 mg")]),
        ("He comes on June 4th.", "他六月来。", [("June 4th", "6月4日")]),
        ("He comes in June.", "他七月来。", [("June", "六月")]),
        ("It is 32 degrees Fahrenheit.", "是32度。", [("32 degrees Fahrenheit", "32华氏度")]),
    ],
)
def test_a_wrong_chinese_translation_is_repaired(source, output, repairs):
    assert list_repairs(source, output, "en>zh") == repairs


@pytest.mark.parametrize(
    ("languages", "source", "output", "repairs"),
    [
        ("en>de", "Two men paid 1,500.5.", "Zwei Männer zahlten 1.500,5.", []),
        ("en>de", "3 million, on May 3", "3 Mio., am 3. Mai", []),
        ("en>de", "A band of four.", "Eine vierköpfige Band.", []),
        ("de>en", "Ein Dreirad.", "A bike with three wheels.", []),
        ("en>de", "A trio walks.", "Drei Leute gehen.", []),
        ("en>de", "Three men sit.", "Dreizehn Männer sitzen.", [("Three", "3")]),
        ("en>de", "Two men sit.", "Drei Männer sitzen.", [("Two", "2")]),
        ("en>de", "It is on May 3.", "Es ist am 3. März.", [("May 3", "3. Mai")]),
        ("de>en", "Es sind 3,5 km.", "It is 3,5 km.", [("3,5 km", "3.5 km")]),
        ("en>zh-TW", "It takes six hours.", "要七小時。", [("six hours", "6小時")]),
        ("en>ko", "It is on May 23.", "5월 23일입니다.", []),
        # Without the language's code, only digits are compared.
        ("en>", "3 cats cost 45 million in May.", "Kyanwa uku miliyan 45 a Mayu.", []),
        ("en>", "It has 37 cats.", "Yana da kyanwa 73.", [("37", "37")]),
        ("ja>en", "1,500 kg", "15", [("1,500 kg", "1500 kg")]),
        (">en", "1.500 kg", "15", [("1.500 kg", "1.500 kg")]),
        (">", "Yana da 37 kg.", "Al à 37 km.", [("37 kg", "37 kg")]),
    ],
)
def test_other_languages(languages, source, output, repairs):
    assert list_repairs(source, output, languages) == repairs
    assert bool(check(source, output, languages)) == bool(repairs)


@pytest.mark.parametrize("output", ["要37美元个。", "要$37元。", "要37美元，有两个。"])
def test_a_second_unit_or_another_number_is_invented(output):
    (fault,) = check("It costs $37.", output, "en>zh")
    assert fault.message.code == "amount-invented"
    assert check("It costs $37.", "要$37美元。", "en>zh") == []


def test_a_vague_amount_must_not_become_an_exact_one():
    (fault,) = check("来了几十个人。", "Ten people came.", "zh>en")
    assert fault.message.code == "amount-invented"
    assert check("来了几十个人。", "Dozens of people came.", "zh>en") == []


def test_the_notices_name_what_is_lost_and_what_is_invented():
    lost, invented = check("他有两万元。", "He has two dollars.", "zh>en")
    assert "两万元" in lost.message
    assert "two dollars" in invented.message


@cache
def find_speller(language):
    return RbnfEngine.for_language(language)


@given(st.integers(2, 999_999), st.sampled_from(["en", "zh", "es", "fr"]))
def test_a_number_in_words_agrees_only_with_its_own_digits(value, language):
    words = find_speller(language).format_number(value).text
    source = words + "个" if language == "zh" else f"Total: {words}"
    assert check(source, f"There are {value:,}.", f"{language}>en") == []
    assert check(source, f"There are {value + 1:,}.", f"{language}>en") != []


FRAGMENTS = [
    *"0159.,:-/ 一两三十百万亿点半多月日年第$%k\1\6٣",
    "May",
    "two",
    " million",
    " to ",
    "零下",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


@given(TEXTS, st.sampled_from(["zh>en", "en>zh", "de>fr", ">"]))
def test_any_text_can_be_checked_and_agrees_with_itself(text, languages):
    for fault in check(text, "", languages):
        assert fault.repair is None or 0 <= fault.repair.start < fault.repair.end <= len(text)
    same = languages.partition(">")[0]
    assert check(text, text, f"{same}>{same}") == []


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("▁the ▁cat ▁is ▁of ▁to", "en"),
        ("的 个 猫", "zh"),
        ("的 個 貓", "zh-hant"),
        ("的 の 猫", ""),
        ("▁zwei ▁drei ▁vier ▁fünf ▁sechs ▁Zehn ▁Hund", "de"),
        ("▁doi ▁tre ▁cuatri ▁cinc ▁sîs ▁siet ▁il ▁di", ""),  # Friulian is not Italian
    ],
)
def test_a_language_is_guessed_from_the_pieces_that_its_side_uses(words, code):
    own = words.split()
    others = ["▁you", "▁and", "▁not", "▁it"]
    assert guess_language(own + others, [5] * len(own) + [0] * len(others)) == code
