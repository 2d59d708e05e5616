"""Public data sets to try toushi on. Each file is pinned to a commit and a checksum."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from toushi.errors import InputError, unknown
from toushi.messages import Message, say
from toushi.paths import quote_path

HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Dataset:
    about: str
    terms: str
    folder: str  # OWNER/REPOSITORY/COMMIT/FOLDER on GitHub
    files: dict[str, str]  # name: SHA-256
    arguments: str  # for `toushi train`; {0} stands for the folder of the download


_CATALOGUE = Path(__file__).with_suffix(".toml").read_text("utf-8")
DATASETS = {name: Dataset(**entry) for name, entry in tomllib.loads(_CATALOGUE).items()}


def describe_all() -> str:
    return "\n".join(f"{name:<24}{d.about} ({d.terms})" for name, d in DATASETS.items())


def download(name: str, parent: Path) -> list[Path]:
    """Fetch what is missing from `parent/name`. A file with the wrong checksum is not kept."""
    import pooch

    if name not in DATASETS:
        raise unknown(Message("kind-data-set", "data set"), name, DATASETS)
    dataset = DATASETS[name]
    folder = parent / name
    pooch.get_logger().setLevel("WARNING")
    say("dataset-terms", "{about}. Terms: {terms}.", about=dataset.about, terms=dataset.terms)
    for file, checksum in dataset.files.items():
        url = f"{HOST}/{dataset.folder}/{quote(file)}"
        if (folder / file).is_file() and pooch.file_hash(str(folder / file)) != checksum:
            raise InputError(
                "dataset-file-differs",
                "{path} differs from the original. Move it away first.",
                path=folder / file,
            )
        try:
            pooch.retrieve(url, f"sha256:{checksum}", file, folder)
        except OSError as error:
            raise InputError(
                "dataset-download-failed",
                "Could not download {url} ({cause}). Check the "
                "network or set HTTPS_PROXY, or save that file in {folder} yourself.",
                url=url,
                cause=error.strerror or type(error).__name__,
                folder=folder,
            ) from None
        except ValueError:
            raise InputError(
                "dataset-wrong-checksum",
                "{url} came with the wrong checksum. Try again later.",
                url=url,
            ) from None
    words = (quote_path(x.format(folder)) if "{0}" in x else x for x in dataset.arguments.split())
    say(
        "dataset-next-step",
        "Next: toushi train {arguments} --out runs/{name}",
        arguments=" ".join(words),
        name=name,
    )
    return [folder / file for file in dataset.files]
