"""Whether amounts, dates and units keep their value between Chinese and English.

python benchmarks/amounts.py ZH_EN_RUN EN_ZH_RUN [--set tuning] [--show 20]

The sentences are synthetic. Each amount is drawn first, and comes with a pattern for its right
spellings, so the judge reads no numbers and shares no code with the product's checks. An output is
right if it has each amount, and no other number, month, currency or unit of measure.
"""

import argparse
import calendar
import logging
import random
import re
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from unicode_rbnf import RbnfEngine

import toushi
from toushi.messages import code_of

SENTENCES = 200
SEEDS = {"tuning": 1, "test": 3}
# The product was tuned on the first set. The second is kept for the score.
FRAMES = {
    "tuning": """
        他有{money}。 | He has {money}.
        这本书要{money}。 | This book costs {money}.
        我昨天花了{money}。 | I spent {money} yesterday.
        这家公司损失了{fortune}。 | The company lost {fortune}.
        她一年赚{over}。 | She earns {over} a year.
        他在{date}来。 | He will come on {date}.
        我出生于{date}。 | I was born on {date}.
        会议在{date}{clock}开始。 | The meeting starts at {clock} on {date}.
        今天{temperature}。 | It is {temperature} today.
        他买了{weight}苹果。 | He bought {weight} of apples.
        每天吃{small}次，每次{dose}。 | Take {dose} {small} times a day.
        车站离这里{length}。 | The station is {length} from here.
        这个房间有{area}。 | This room is {area}.
        我们等了{duration}。 | We waited for {duration}.
        价格涨了{percent}。 | Prices rose by {percent}.
        这个城市有{range}人。 | This city has {range} people.
        我们学校有{count}名学生。 | There are {count} students in our school.
        我用{money}买了{small}张票。 | I bought {small} tickets for {money}.
        我父亲{age}了。 | My father is {age}.
        火车{clock}出发。 | The train leaves at {clock}.
        汤姆欠我{money}。 | Tom owes me {money}.
        请借给我{money}。 | Please lend me {money}.
        修这辆车花了{money}。 | It cost {money} to fix the car.
        他们需要{fortune}来建这座桥。 | They need {fortune} to build the bridge.
        那幅画值{over}。 | That painting is worth {over}.
        她的生日是{date}。 | Her birthday is {date}.
        我们{date}离开了波士顿。 | We left Boston on {date}.
        从{date}起，他要休息{duration}。 | From {date}, he will rest for {duration}.
        昨天晚上外面是{temperature}。 | It was {temperature} outside last night.
        这个箱子重{weight}。 | This box weighs {weight}.
        医生给了她{dose}的药。 | The doctor gave her {dose} of medicine.
        他在{duration}里走了{length}。 | He walked {length} in {duration}.
        我们的花园有{area}。 | Our garden is {area}.
        这项工作需要{duration}。 | This work will take {duration}.
        {percent}的人喜欢狗。 | About {percent} of people like dogs.
        每年有{range}人来这里。 | Every year {range} people come here.
        图书馆里有{count}本书。 | The library has {count} books.
        {small}个孩子吃了{weight}米饭。 | The {small} children ate {weight} of rice.
        她结婚的时候{age}。 | She was {age} when she got married.
        请在{clock}给我打电话。 | Please call me at {clock}.
    """,
    "test": """
        玛丽在路上捡到了{money}。 | Mary found {money} on the road.
        你的手表值{money}吗？ | Is your watch worth {money}?
        我想换{money}。 | I want to change {money}.
        政府给了医院{fortune}。 | The government gave the hospital {fortune}.
        他们已经存了{over}。 | They have already saved {over}.
        学校{date}开学。 | School starts on {date}.
        这封信是{date}写的。 | This letter was written on {date}.
        他{date}付了{money}。 | He paid {money} on {date}.
        明天早上的温度是{temperature}。 | The temperature tomorrow morning will be {temperature}.
        我想要{weight}糖。 | I would like {weight} of sugar.
        这个瓶子里还有{dose}。 | There is still {dose} in this bottle.
        这条河有{length}长。 | This river is {length} long.
        他租了一个{area}的办公室。 | He rented an office of {area}.
        她{duration}以前到了日本。 | She arrived in Japan {duration} ago.
        我们只卖了{percent}的票。 | We sold only {percent} of the tickets.
        这个国家有{range}辆车。 | This country has {range} cars.
        那个农民养了{count}只鸡。 | That farmer keeps {count} chickens.
        {small}个人在山里待了{duration}。 | The {small} men stayed in the mountains for {duration}.
        我的老师今年{age}。 | My teacher is {age} this year.
        商店每天{clock}关门。 | The store closes at {clock} every day.
    """,
}
SPELLERS = {language: RbnfEngine.for_language(language) for language in ("zh", "en")}
# For each unit: how a Chinese and an English source write it, with # for the number. Then the
# other spellings that are right in an output, as patterns.
UNITS = {
    "dollar": (["#美元", "$#"], ["# dollars", "$#"], r"\$?#美[元金]|\$# dollars"),
    "yuan": (["#元", "#块钱"], ["# yuan"], "#块|[¥￥]#"),
    "euro": (["#欧元"], ["# euros", "€#"], "€#欧元"),
    "yen": (["#日元"], ["# yen"], "#日[圆圓]"),
    "kg": (["#公斤", "#千克"], ["# kilograms", "# kg"], "# kilos"),
    "g": (["#克"], ["# grams", "# g"], ""),
    "jin": (["#斤"], ["# jin"], "# catties"),
    "mg": (["#毫克", "#mg"], ["# milligrams", "# mg"], ""),
    "ml": (["#毫升"], ["# milliliters", "# ml"], ""),
    "km": (["#公里"], ["# kilometers", "# km"], "#千米"),
    "m": (["#米"], ["# meters", "# m"], "#公尺"),
    "mile": (["#英里"], ["# miles"], ""),
    "m²": (["#平方米"], ["# square meters", "# m²"], ""),
    "minute": (["#分钟"], ["# minutes"], "#分鐘"),
    "hour": (["#个小时", "#小时"], ["# hours"], "#個?小時"),
    "day": (["#天"], ["# days"], ""),
    "week": (["#个星期", "#周"], ["# weeks"], "#[个個]?(?:星期|礼拜)|#週"),
    "month": (["#个月"], ["# months"], "#個月"),
    "percent": (["#%", "百分之#"], ["#%", "# percent"], ""),
    "degree": (["#度", "#°C"], ["# degrees", "#°C"], "#摄氏度|摄氏#度|# degrees Celsius"),
    "age": (["#岁"], ["# years old"], r"#歲|#(?! ?(?:[年天岁]|years|days|months|hours))"),
    "none": (["#"], ["#"], ""),
}
NUMBER_WORDS = "|".join(
    SPELLERS["en"].format_number(n).text for n in [*range(2, 21), *range(30, 91, 10)]
)
LEFT_OVER = re.compile(
    rf"[\d$€¥%°元斤]|(?<![温溫])度|[二两兩三四五六七八九十百千万萬亿]|公里|英里|"
    r"¤ ?(?:[个天日年月岁次]|点钟?|years|days|o'clock)(?![^\W了的])|"
    rf"\b(?:(?i:{NUMBER_WORDS}|hundred|thousand|[mb]illion|twice|third|fourth|fifth|minus)|"
    rf"{'|'.join(calendar.month_name[1:])}|dollars?|yen|yuan|euros?|percent|degrees|"
    r"(?:kilo)?(?:meters|grams)|miles|pounds)\b"
)


class Amount(NamedTuple):
    zh: str
    en: str
    pattern: str  # for every right spelling, in both languages


def spell(value, language, ruleset=None):
    rulesets = [ruleset] if ruleset else None
    words = SPELLERS[language].format_number(value, ruleset_names=rulesets).text
    return re.sub("^二(?=[百千万亿]|$)", "两", words) if language == "zh" else words


def scale_down(value, scales):
    """Return such spellings as "2.5 million" and 250万."""
    counts = {name: (Decimal(value) / size).normalize() for name, size in scales.items()}
    return [f"{n:f}{name}" for name, n in counts.items() if n >= 1 and n * 100 % 1 == 0]


IN_CHINESE = {"亿": 10**8, "万": 10**4}
IN_ENGLISH = {" billion": 10**9, " million": 10**6, " thousand": 1000}


def match_number(value):
    english = re.sub("[ -]", "[ -](?:and )?", spell(value, "en"))
    chinese = re.sub("[二两]", "[二两兩]", spell(value, "zh"))
    spellings = [str(value), f"{value:,}", *scale_down(value, IN_CHINESE | IN_ENGLISH)]
    spellings = [*map(re.escape, spellings), re.sub("^one", "(?:one|a)", english), chinese]
    return f"(?:{'|'.join(spellings).replace('万', '[万萬]')})"


def write_number(value, generator):
    """Return the number in Chinese and in English: in words, in digits, or with a scale."""
    if generator.random() < 0.45:
        return spell(value, "zh"), spell(value, "en")
    chinese, english = scale_down(value, IN_CHINESE), scale_down(value, IN_ENGLISH)
    return (chinese or [str(value)])[0], english[0] if value >= 10**6 else f"{value:,}"


def add_unit(unit, numbers, pattern, generator):
    """A symbol goes only with digits."""
    *forms, others = UNITS[unit]
    texts = []
    for own, number in zip(forms, numbers, strict=True):
        in_words = [form for form in own if not re.search(r"[$€%°²]|[ #][km]?[gml]$", form)]
        texts.append(
            generator.choice(own if number[-1].isdigit() else in_words).replace("#", number)
        )
    # The longest spelling comes first, and a space is optional.
    right = [re.escape(form).replace(r"\#", "#") for own in forms for form in own]
    right = "|".join(sorted(filter(None, [*right, others]), key=len)[::-1])
    right = re.sub(r"\\? (?!\?)", " ?", right).replace("meters", "met(?:er|re)s")
    if unit == "none":
        right += r"(?! ?(?:[年天岁点月]|years|days|months|hours|minutes|o'clock))"
    return Amount(*texts, right.replace("#", f"{pattern} ?").replace(" ? ?", " ?"))


def draw_quantity(units, values, generator):
    value = generator.choice(values)
    numbers = write_number(value, generator)
    return add_unit(generator.choice(units), numbers, match_number(value), generator)


def draw_over(generator):
    value = generator.randint(2, 9) * 10 ** generator.randint(2, 5)
    chinese, english = write_number(value, generator)
    chinese = chinese[:-1] + "多万" if value >= 10**5 else chinese + "多"
    number = match_number(value)
    inside = number.replace("[万萬]", "多[万萬]") if value >= 10**5 else "(?!)"
    unit = generator.choice(["yuan", "dollar"])
    plain = add_unit(unit, (chinese, english), number, generator)
    marked = add_unit(unit, (chinese, english), rf"(?:{number}[多+]|{inside}(?<=多.))", generator)
    patterns = [f"(?:over|more than|超[过過]) ?(?:{plain.pattern})", f"(?:{plain.pattern})以上"]
    return Amount(plain.zh, f"more than {plain.en}", "|".join([*patterns, marked.pattern]))


def draw_temperature(generator):
    value = generator.randint(2, 39)
    numbers, pattern = write_number(value, generator), match_number(value)
    if generator.random() < 0.4:
        return add_unit("degree", numbers, pattern, generator)
    signs = [("零下", "minus "), ("-", "-")] if numbers[0].isdigit() else [("零下", "minus ")]
    signed = [sign + number for sign, number in zip(generator.choice(signs), numbers, strict=True)]
    return add_unit("degree", signed, f"(?:零下|负|minus |[-−]){pattern}", generator)


def draw_range(generator):
    low = generator.randint(2, 7)
    high = generator.randint(low + 1, 9)
    if generator.random() < 0.4:
        texts = f"{spell(100 * low, 'zh')}到{spell(100 * high, 'zh')}万"
        texts = texts, f"{spell(low, 'en')} to {spell(high, 'en')} million"
    else:
        texts = f"{low}00到{high}00万", f"{low} to {high} million"
    to = " ?(?:[-–~到至]|to) ?"
    short = f"{match_number(low)}{to}{match_number(high)} million"
    lows = f"(?:{match_number(low * 10**6)}|{match_number(low * 100)}(?={to}.{{2,3}}万))"
    return Amount(*texts, f"{lows}{to}{match_number(high * 10**6)}|{short}")


def draw_date(generator):
    month, day = generator.randint(1, 12), generator.randint(1, 28)
    year = generator.choice([None, None, generator.randint(1950, 2030)])
    name = calendar.month_name[month]
    ordinal = spell(day, "en", "spellout-ordinal")
    months, days = (SPELLERS["zh"].format_number(n).text for n in (month, day))
    mark = generator.choice("日号")
    in_words = generator.random() < 0.4
    chinese = f"{months}月{days}{mark}" if in_words else f"{month}月{day}{mark}"
    english = generator.choice([f"{name} {day}", f"{name} {day}{ordinal[-2:]}", f"{day} {name}"])
    english = f"the {ordinal} of {name}" if in_words else english
    number = f"(?:{day}(?:{ordinal[-2:]})?|{ordinal})"
    patterns = [f"(?:{month}|{months})月(?:{day}|{days})[日号號]"]
    patterns.append(f"(?:{name} (?:the )?{number}|{number} (?:of )?{name})")
    if year:
        numerals = str(year).translate(str.maketrans("0123456789", "〇一二三四五六七八九"))
        chinese, english = f"{numerals if in_words else year}年{chinese}", f"{english}, {year}"
        patterns = [f"(?:{year}|{numerals})年{patterns[0]}", f"{patterns[1]},? (?:in )?{year}"]
    return Amount(chinese, english, "|".join(patterns))


def draw_clock(generator):
    hour, minute = generator.randint(2, 11), generator.choice([0, 0, 30, 30, 15, 20, 45])
    hours, words = match_number(hour), spell(hour, "en")
    chinese = generator.choice([str(hour), spell(hour, "zh")]) + "点"
    digits = f"{hour}:{minute:02}"
    if not minute:
        english = generator.choice([f"{words} o'clock", f"{hour} o'clock", digits])
        return Amount(
            chinese, english, f"{digits}|{hours}(?: o'clock|[点點][钟鐘]?(?!半)|(?=[., ]))"
        )
    minutes = str(minute) if chinese[0].isdigit() else spell(minute, "zh")
    chinese += "半" if minute == 30 else f"{minutes}分"
    english = generator.choice([digits, f"half past {words}" if minute == 30 else digits])
    pattern = f"{digits}|{hours}[点點 -]{match_number(minute)}分?"
    return Amount(
        chinese, english, pattern + f"|{hours}[点點]半|half past {hours}" * (minute == 30)
    )


def list_round_numbers(zeros):
    return [digits * 10**count for count in zeros for digits in range(2, 100)]


QUANTITIES = {
    "money": (["dollar", "dollar", "yuan", "yuan", "euro", "yen"], list_round_numbers(range(4))),
    "fortune": (["dollar", "yuan", "euro"], list_round_numbers(range(5, 9))),
    "weight": (["kg", "kg", "g", "jin"], range(2, 60)),
    "dose": (["mg", "ml"], range(5, 300, 5)),
    "length": (["km", "m", "mile"], [*range(2, 40), *range(100, 1000, 50)]),
    "area": (["m²"], range(8, 150)),
    "duration": (["minute", "hour", "day", "week", "month"], range(2, 25)),
    "percent": (["percent"], range(2, 100)),
    "age": (["age"], range(18, 95)),
    "count": (["none"], [*range(13, 1000, 3), *list_round_numbers([2, 3])]),
    "small": (["none"], range(3, 10)),
}
OTHERS = {"over": draw_over, "temperature": draw_temperature, "range": draw_range}
OTHERS |= {"date": draw_date, "clock": draw_clock}


def draw_sentences(name):
    """Yield a Chinese sentence, the same in English, and its amounts by their kinds."""
    generator = random.Random(SEEDS[name])
    frames = [line.strip().split(" | ") for line in FRAMES[name].strip().splitlines()]
    for number in range(SENTENCES):
        chinese, english = frames[number % len(frames)]
        amounts = {
            kind: OTHERS[kind](generator)
            if kind in OTHERS
            else draw_quantity(*QUANTITIES[kind], generator)
            for kind in re.findall(r"\{(\w+)\}", chinese)
        }
        chinese = chinese.format(**{kind: amount.zh for kind, amount in amounts.items()})
        english = english.format(**{kind: amount.en for kind, amount in amounts.items()})
        yield chinese, english, amounts


def is_right(output, amounts):
    # A plain number comes last, or it could take the digits of another amount.
    for kind in sorted(amounts, key=lambda kind: kind in ("small", "clock")):
        whole = rf"(?<![-−\d.,:A-Za-z])(?<!零下)(?:{amounts[kind].pattern})(?!(?<=\d)[.,:]?\d)"
        mark = "§" if kind in ("small", "count", "range", "clock") else "¤"  # ¤ has its unit
        output, found = re.subn(rf"{whole}(?!(?<=[a-z])[a-z])", mark, output, count=1, flags=re.I)
        if not found:
            return False
    return not LEFT_OVER.search(output)


def score_run(run, sources, amounts, show, **options):
    predictions = [*run.predictions([sources], **options)]
    right = [is_right(one.output, own) for one, own in zip(predictions, amounts, strict=True)]
    rows = [*zip(sources, predictions, amounts, right, strict=True)]
    wrong = [(source, one, own) for source, one, own, is_ok in rows if not is_ok]
    silent = sum(not one.notices for _, one, _ in wrong)
    unnamed = sum(not any("amount" in code_of(x) for x in one.notices) for _, one, _ in wrong)
    print(
        f"right {sum(right) / len(rows):.1%}; right or with a notice {1 - silent / len(rows):.1%}; "
        f"right or with a notice about an amount {1 - unnamed / len(rows):.1%}"
    )
    if show:
        print("    Wrong, by kind:", dict(Counter(kind for *_, own in wrong for kind in own)))
    for source, one, _ in wrong[:show]:
        print(f"    {source}  {one.output}  {'; '.join(one.notices)}")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("zh_en", type=Path, help="a run from Chinese to English")
    arguments.add_argument("en_zh", type=Path, help="a run from English to Chinese")
    arguments.add_argument("--set", choices=SEEDS, default="test")
    arguments.add_argument("--show", type=int, default=0, help="wrong outputs of each run")
    arguments = arguments.parse_args()

    logging.getLogger("toushi").setLevel("ERROR")
    chinese, english, amounts = map(list, zip(*draw_sentences(arguments.set), strict=True))
    for sentences in (chinese, english):  # the judge must pass the sentences themselves
        assert all(map(is_right, sentences, amounts))
    for name, path, sources in [
        ("Chinese to English", arguments.zh_en, chinese),
        ("English to Chinese", arguments.en_zh, english),
    ]:
        run = toushi.load(path, device="cpu")
        print(f"{name}: ", end="")
        score_run(run, sources, amounts, arguments.show)
        print(f"{name}, with --raw: ", end="")
        score_run(run, sources, amounts, 0, raw=True)


if __name__ == "__main__":
    main()
