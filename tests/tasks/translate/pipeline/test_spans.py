import pytest

from toushi.tasks.translate.pipeline import spans
from toushi.tasks.translate.pipeline.conventions import Conventions
from toushi.tasks.translate.pipeline.patterns.addresses import MAX_PATH_DEPTH
from toushi.tasks.translate.pipeline.spans import SpanFinder

ENGLISH = SpanFinder(Conventions(["LATIN"], cjk_target=True), ["▁not", "▁file", "$"])
CHINESE = SpanFinder(Conventions(["CJK"], cjk_target=False, thousands=","), [])


def kept(finder, text):
    return [span.text for span in finder.find_kept(text)]


@pytest.mark.parametrize(
    "span",
    [
        *("%s", "%-10.3lf", "%2$s", "%(name)s", "%.*s", "%<PRIu64>", "%1", "%d%%", "%PATH%"),
        *("{count}", "{}", "{0:.2f}", "{{ user.name }}", "${HOME}", "$HOME"),
        *("{% if x %}", "{n, plural, one {# file} other {# files}}", ":smile:", "#123", "\\frac"),
        "C:\\Program Files\\App\\a.exe",
        *("-q", "-nv", "--no-clobber", "--tries=NUMBER", "--color[=WHEN]"),
        *("https://example.org/a?b=1", "https://x.org/wiki/A_(b)", "www.example.org", "a.b@x.org"),
        *("snake_case", "camelCase", "os.path.join()", "std::vector", "UTF-8", "x86", "C++", "3D"),
        *("~/.config/a.conf", "src/main.c", "C:\\Users\\me", ".wgetrc", "*.txt", "`ls -l`", "GNU"),
        *("0.85.x", "v1.2", "1987", "-3.5", "1,250.5", "14:35", "2021-03-04", "50%", "0x1F"),
        *("Ctrl+S", "Ctrl + Alt + Del", "{ $name }", "&brandShortName;", ":name", "[[name]]"),
        *("$t(key)", "%#@files@", "%-I:%M", "[X2X]", "``this``", "%count%", "0x%lx"),
        *('<a href="x y">', "</b>", "<br/>", "&amp;", "👨‍👩‍👧", "🇨🇳", "1️⃣", "张伟", "→", "\ufdd0"),
    ],
)
def test_a_span_is_found_whole_in_prose(span):
    for text in (f"Use {span} now", f"Is it ({span})?", f"See {span}."):
        assert kept(ENGLISH, text) == [span]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("100% sure", ["100%"]),
        ("50%off", ["50%"]),
        ("It's well-known, e.g. in the U.S. and/or here--I think... Do NOT go.", []),
        ("the 5th costs $3", ["5", "$3"]),
        ("3 million", ["3000000"]),
        ("The range is 3 to 5 million.", ["3000000–5000000"]),
        ("from 500 to 2 million", ["500–2000000"]),
        ("-20°C, 25 m², 5 mg or 40k", ["-20°C", "25 m²", "5 mg", "40k"]),
        ("<g1>--a=b</g1> or <g2>", ["<g1>", "--a=b", "</g1>", "<g2>"]),
        ("<0>Read</0> it", ["<0>", "</0>"]),
        ("%s:%d, %ld%s", ["%s", "%d", "%ld%s"]),
        ("Note: take control - a win-win :) [sic] {or so}", []),
        ("<b>1</b>", ["<b>", "1", "</b>"]),
    ],
)
def test_english_prose(text, expected):
    assert kept(ENGLISH, text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("请写信给info@example.org。", ["info@example.org"]),
        ("见https://example.org/a?b=1了解。", ["https://example.org/a?b=1"]),
        ("见https://example.org/wiki/猫。", ["https://example.org/wiki/猫"]),
        ("请给Zhang Wei打电话。", ["Zhang Wei"]),
        ("有3万人，涨了2百分点。", ["30,000", "2"]),
        ("3千克，3到5万，300-5万", ["3", "30,000–50,000", "300–50,000"]),
        ("他有两万元，价格是三百五十元。", ["20,000", "350"]),
        ("他有10多万元，来了三百多人。", ["100,000+", "300+"]),
        ("三百到五百万，3万-5万", ["3,000,000–5,000,000", "30,000", "50,000"]),
        ("今天零下5度，这本书要$37。", ["-5", "$37"]),
        ("星期五千万别来，万一有三十人，十万火急。", []),
        ("有1、2、3、4、5、6、7个", ["1, 2, 3, 4, 5, 6, 7"]),
    ],
)
def test_chinese_prose(text, expected):
    assert kept(CHINESE, text) == expected


def test_a_scale_is_written_as_the_target_counts():
    def finder(scripts, cjk_target, pieces):
        return SpanFinder(Conventions(scripts, cjk_target), pieces)

    text = "3 to 5 million, or 1.2 billion"
    assert kept(finder(["LATIN"], True, [*"万亿"]), text) == ["300万–500万", "12亿"]
    assert kept(finder(["LATIN"], True, [*"万億"]), text) == ["300万–500万", "12億"]
    assert kept(finder(["LATIN"], False, []), text) == ["3", "5", "1.2"]
    assert kept(finder(["CJK"], True, []), "3到5万，两万") == ["3", "5"]


def test_the_users_patterns_come_first():
    finder = SpanFinder(ENGLISH.conventions, [], [r"Acme \d+", "(?P<tag>Big) Co", "z*"])
    assert kept(finder, "Acme 3 and Big Co have 4") == ["Acme 3", "Big Co", "4"]


def test_a_path_is_searched_only_to_a_fixed_depth():
    deepest = "a/" * MAX_PATH_DEPTH + "b.txt"
    assert kept(ENGLISH, deepest) == [deepest]
    assert kept(ENGLISH, "a/" * 100 + "b.txt") == [deepest]


def test_terms_are_not_compared_with_each_other():
    class CountedSpan(spans.Span):
        def __getattribute__(self, name):
            reads.append(name)
            return super().__getattribute__(name)

    reads, text = [], "猫有25只。" * 500
    terms = [CountedSpan(6 * n, 6 * n + 1, "term", "cat", "猫") for n in range(500)]
    found = CHINESE.find_kept(text, glossary=lambda _: terms)
    assert [span.text for span in found] == ["cat", "25"] * 500
    assert len(reads) < 50 * 500
