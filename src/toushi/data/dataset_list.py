"""The public data sets that `toushi datasets` offers, each pinned to a commit and checksums."""

from dataclasses import dataclass

from toushi.messages import Message


@dataclass(frozen=True)
class Dataset:
    about: str
    terms: str
    folder: str  # OWNER/REPOSITORY/COMMIT/FOLDER on GitHub
    files: dict[str, str]  # name: SHA-256
    arguments: str  # for `toushi train`; {0} stands for the folder of the download


_CLASSIC = Message("terms-classic-series", "a classic public series")

DATASETS = {
    "tatoeba": Dataset(
        about=Message("about-tatoeba", "29,156 English-Chinese sentence pairs"),
        terms=Message("terms-tatoeba", "CC BY 2.0 FR, Tatoeba's contributors"),
        folder="13luoyu/Transformer-machine-translation/aa43963320ccfacebd1d3542deae559bbca58d03",
        files={
            "cmn.txt": ("aa264a2447b26ab7c9d413f8321f9e2a779fd134b5118306b6e26a3499b3926e"),
        },
        arguments="translate {0}/cmn.txt --columns 2,1",
    ),
    "multi30k": Dataset(
        about=Message(
            "about-multi30k",
            "29,000 English-German picture captions, with validation and test sets",
        ),
        terms=Message(
            "terms-multi30k", "non-commercial research and education; Elliott et al. 2016"
        ),
        folder="multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw",
        files={
            "train.en.gz": ("d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f"),
            "train.de.gz": ("726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6"),
            "val.en.gz": ("14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28"),
            "val.de.gz": ("f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a"),
            "test_2016_flickr.en.gz": (
                "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9"
            ),
            "test_2016_flickr.de.gz": (
                "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8"
            ),
        },
        arguments="translate {0}/train.en.gz {0}/train.de.gz",
    ),
    "shakespeare": Dataset(
        about=Message("about-shakespeare", "1.1 million characters of Shakespeare's plays"),
        terms=Message("terms-shakespeare", "public domain"),
        folder="karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare",
        files={
            "input.txt": ("86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"),
        },
        arguments="lm {0}/input.txt",
    ),
    "atis": Dataset(
        about=Message("about-atis", "5,432 English sentences with parts of speech"),
        terms=Message("terms-atis", "CC BY-SA 4.0, the annotators of UD English-Atis"),
        folder="UniversalDependencies/UD_English-Atis/d1b43fe134cae17f65147e69accdf57c521d8af8",
        files={
            "en_atis-ud-train.conllu": (
                "bf34cac75bf90593720fb7e06fcecb4f3fbaf325e7a2ceefbcca10771f56ac72"
            ),
            "en_atis-ud-dev.conllu": (
                "ba9ed59a6cf862c695043b64053194277023270ac46ad7b5182b90baee7cfee0"
            ),
            "en_atis-ud-test.conllu": (
                "5d076b73ee57d30170f8e43434e14012f472d3af323b4f04d49a57d44c38b59a"
            ),
        },
        arguments="tag {0}/en_atis-ud-train.conllu",
    ),
    "etth1": Dataset(
        about=Message(
            "about-etth1", "Two years of hourly readings from an electricity transformer"
        ),
        terms=Message("terms-etth1", "CC BY-ND 4.0; Zhou et al. 2021"),
        folder="zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small",
        files={
            "ETTh1.csv": ("f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066"),
        },
        arguments="forecast {0}/ETTh1.csv --horizon 96",
    ),
    "airline-passengers": Dataset(
        about=Message("about-airline-passengers", "144 months of airline passenger counts"),
        terms=_CLASSIC,
        folder="jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f",
        files={
            "airline-passengers.csv": (
                "8cb51be753a718d9be5d76d7e238cc224792754676adc21faa59e954b0201621"
            ),
        },
        arguments="forecast {0}/airline-passengers.csv --horizon 12",
    ),
    "daily-min-temperatures": Dataset(
        about=Message("about-daily-min-temperatures", "3,650 days of minimum temperatures"),
        terms=_CLASSIC,
        folder="jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f",
        files={
            "daily-min-temperatures.csv": (
                "8b9de63ed6789492bf497625e7f9beb96a63d367b4b0a21754006f749fa5e5da"
            ),
        },
        arguments="forecast {0}/daily-min-temperatures.csv --horizon 7",
    ),
}
