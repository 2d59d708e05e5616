"""List and download the public data sets to try toushi on."""

from pathlib import Path
from urllib.parse import quote

from toushi.data.dataset_list import DATASETS
from toushi.errors import InputError, unknown
from toushi.messages import Message, join_lines, say
from toushi.paths import quote_path

HOST = "https://raw.githubusercontent.com"


def describe_all() -> Message:
    return join_lines(
        Message(
            "dataset-listed", "{name:<24}{about} ({terms})", name=name, about=x.about, terms=x.terms
        )
        for name, x in DATASETS.items()
    )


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
