"""Do placeholders, tags and numbers come through t5-small, before and after a short fine-tuning?

The sentences and their German references are synthetic. The judge shares no code with toushi.
"""

import gzip
import random
import re
import tempfile
from collections import Counter
from pathlib import Path

import sacrebleu
from common import parser

import toushi

MODEL = "google-t5/t5-small"
PREFIX = "translate English to German: "
SENTENCES = 200
TRAINING_PAIRS = 2000

# P is a placeholder for a name, C one for a count, N a number, M a mark, and [ ] a pair of tags.
TEMPLATES = """
@P has invited you to the group @P.|@P hat Sie in die Gruppe @P eingeladen.
Your order will arrive in @C days.|Ihre Bestellung kommt in @C Tagen an.
Please [confirm your address] within @N hours.|Bitte [bestätigen Sie Ihre Adresse] innerhalb von @N Stunden.
The server @P did not answer after @C attempts.|Der Server @P hat nach @C Versuchen nicht geantwortet.
We found @C errors in [the report] of @P.|Wir haben @C Fehler im [Bericht] von @P gefunden.
The museum had @N visitors last year.|Das Museum hatte im letzten Jahr @N Besucher.
Thank you for your help, @P @M|Vielen Dank für Ihre Hilfe, @P @M
Do you really want to remove [@P] from the list?|Möchten Sie [@P] wirklich aus der Liste entfernen?
The password of @P expires in @N days.|Das Passwort von @P läuft in @N Tagen ab.
Read [the manual] before you install @P.|Lesen Sie [das Handbuch], bevor Sie @P installieren.
@P was renamed to @P by @P.|@P wurde von @P in @P umbenannt.
The train leaves at @T and carries @N passengers.|Der Zug fährt um @T Uhr ab und befördert @N Fahrgäste.
Only @C of @C tests were successful.|Nur @C von @C Tests waren erfolgreich.
The weather is [very good] today @M and we are going to the beach.|Das Wetter ist heute [sehr gut] @M und wir gehen an den Strand.
Send the invoice number @N to @P.|Senden Sie die Rechnung Nummer @N an @P.
[Warning:] the folder '@P' contains @C hidden files.|[Warnung:] Der Ordner '@P' enthält @C versteckte Dateien.
The price rose from @N to @N euros.|Der Preis stieg von @N auf @N Euro.
Ask @P or [your teacher] if you have any questions.|Fragen Sie @P oder [Ihren Lehrer], wenn Sie Fragen haben.
The connection to @P (port @C) was closed.|Die Verbindung zu @P (Port @C) wurde geschlossen.
You have used @N of your @N points @M so [buy more] today.|Sie haben @N Ihrer @N Punkte verbraucht @M also [kaufen Sie heute mehr].
No results for "@P" were found in @P.|In @P wurden keine Ergebnisse für "@P" gefunden.
The meeting with @P starts at @T in room @N.|Das Treffen mit @P beginnt um @T Uhr in Raum @N.
[New:] you can now share up to @N pictures with [your friends].|[Neu:] Sie können jetzt bis zu @N Bilder mit [Ihren Freunden] teilen.
Unable to read @P|@P kann nicht gelesen werden
If @P is empty, the program uses the value of @P instead.|Wenn @P leer ist, verwendet das Programm stattdessen den Wert von @P.
"""  # noqa: E501
NAMES = ["{name}", "{0}", "{{user}}", "${path}", "%(item)s", "{ $title }", "%1$s", "$HOME", "%@"]
COUNTS = ["%d", "{count}", "%(total)d", "{1}", "{size}"]
MARKS = ["<br/>", "🎉", '<img src="a.png"/>']
TAGS = [("<b>", "</b>"), ('<a href="/help?id=7">', "</a>"), ("<em>", "</em>"), ("<0>", "</0>")]


def draw_pair(template, generator):
    """Return a source, its reference, and the texts that must come through."""
    names, counts, tags = (generator.sample(x, len(x)) for x in (NAMES, COUNTS, TAGS))
    numbers = [str(generator.randint(13, 10 ** generator.randint(2, 6))) for _ in range(2)]
    time = f"{generator.randint(13, 23)}:{generator.randint(10, 59)}"
    fillers = {"@P": names, "@C": counts, "@N": numbers, "@T": [time]}
    fillers["@M"] = [generator.choice(MARKS)]
    fillers["["], fillers["]"] = zip(*tags, strict=True)
    sides = []
    for text in template.split("|"):
        unused = {kind: iter(texts) for kind, texts in fillers.items()}
        parts = re.split(r"(@[A-Z]|\[|\])", text)
        parts[1::2] = [next(unused[kind]) for kind in parts[1::2]]
        sides.append(parts)
    return "".join(sides[0]), "".join(sides[1]), sides[0][1::2]


def split_output(output, kept):
    """Return the kept texts that the output has, in order, and the rest of it."""
    output = re.sub(r"(?<=\d)[. ](?=\d{3}\b)", "", output)  # German writes 12.500
    output = re.sub(r"\b(\d\d)\.(\d\d)\b", r"\1:\2", output)  # and 14.35 Uhr
    choice = "|".join(re.escape(text) for text in kept if not text[0].isdigit())
    parts = re.split(rf"({choice or '(?!)'}|\d+(?::\d+)?)", output)
    return parts[1::2], " ".join("".join(parts[::2]).split())


def is_intact(output, kept):
    """Each text is there once, there is no other number or markup, and the tags are in order."""
    found, rest = split_output(output, kept)
    if Counter(found) != Counter(kept) or re.search(r"[<>{}%$\ufffd]|\b[XYZQ]\d?\b", rest):
        return False
    return all(found.index(a) < found.index(b) for a, b in TAGS if a in kept)


def report(label, run, pairs, shown):
    sources, references, kept = zip(*pairs, strict=True)
    for raw in (False, True):
        found = run.predictor(raw=raw)(sources)
        outputs = [prediction.output for prediction in found]
        intact = [*map(is_intact, outputs, kept)]
        words = [
            [split_output(*x)[1] for x in zip(side, kept, strict=True)]
            for side in (outputs, references)
        ]
        chrf = sacrebleu.corpus_chrf(words[0], [words[1]]).score
        notices = sum(bool(prediction.notices) for prediction in found)
        name = f"{label}, --raw" if raw else label
        print(f"{name}: {sum(intact)} intact, {notices} with a notice; the words' chrF {chrf:.1f}")
        for number, prediction in enumerate(found):
            if not raw and (number < shown or not intact[number] or prediction.notices):
                print(
                    f"  {sources[number]}\n    {prediction.output}", *prediction.notices, sep="  | "
                )


def write_training_pairs(data, path):
    sides = []
    for language in ("en", "de"):
        with gzip.open(data / f"multi30k/train.{language}.gz", "rt", encoding="utf-8") as file:
            sides.append([" ".join(line.split()) for line in file][:TRAINING_PAIRS])
    path.write_text("".join(f"{a}\t{b}\n" for a, b in zip(*sides, strict=True)), encoding="utf-8")
    return path


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--steps", type=int, default=25, help="of fine-tuning, on Multi30k")
    arguments.add_argument("--show", type=int, default=25, help="outputs, besides the faulty ones")
    options = arguments.parse_args()
    generator = random.Random(0)
    templates = TEMPLATES.strip().split("\n")
    pairs = [draw_pair(templates[n % len(templates)], generator) for n in range(SENTENCES)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = toushi.import_model(MODEL, out=folder / "start", prefix=PREFIX)
        report("Untouched", run, pairs, options.show)
        data = write_training_pairs(options.data, folder / "pairs.tsv")
        run = toushi.train(
            "translate", data, init=run.path, steps=options.steps, out=folder / "tuned"
        )
        report("Fine-tuned", run, pairs, options.show)


if __name__ == "__main__":
    main()
