import runpy
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "docs/reference"


def test_the_reference_is_current():
    pages = runpy.run_path(str(FOLDER / "generate.py"))["build_pages"]()
    assert "| `--beam` |" in pages["commands.md"]
    assert "`predictor(self, **options: Any) -> Predictor`" in pages["python.md"]
    stale = [name for name, text in pages.items() if (FOLDER / name).read_text("utf-8") != text]
    assert stale == [], "Run `make reference`."
