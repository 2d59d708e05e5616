"""MkDocs hooks that make a site of the Markdown that GitHub shows.

The pages link to files outside docs/, such as the README and the layers' source. Each of those
becomes a page too. Formulas become MathML, so the site loads nothing from elsewhere.
"""

import html
import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).parents[1]
HOME_PAGES = {"README.md": "index.md", "README.zh-CN.md": "index.zh-CN.md"}
# Code comes first, so that nothing inside it is taken for a link.
CODE_OR_LINK = re.compile(r"(?s:```.*?```)|`[^`\n]*`|\]\((?!https?:)(?P<path>[^)#]+)")
DISPLAY_FORMULA = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
INLINE_FORMULA = re.compile(r'<span class="arithmatex">\\\((.*?)\\\)</span>')


def place_on_site(path):
    """Return where a file or a folder of the repository is on the site."""
    if path.startswith("docs/") and not path.endswith(".py"):
        return path.removeprefix("docs/")
    return HOME_PAGES.get(path) or f"repository/{path.removesuffix('.md')}.md"


def read_as_markdown(path):
    """A folder becomes a list of its files, and a file of code becomes one block."""
    source = ROOT / path
    if source.is_dir():
        names = sorted(file.name for file in source.glob("*.py"))
        return f"# {path}\n\n" + "".join(f"- [`{name}`]({source.name}/{name})\n" for name in names)
    text = source.read_text("utf-8")
    if source.suffix == ".md":
        return text
    return f"---\nsearch:\n  exclude: true\n---\n# `{path}`\n\n````{source.suffix[1:]}\n{text}````"


def move_links(path, markdown):
    """Return the page with its links as the site needs them, and the files that they lead to."""
    targets = []

    def move(found):
        if not found["path"]:
            return found[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), found["path"]))
        targets.append(target)
        folder = posixpath.dirname(place_on_site(path))
        return "](" + posixpath.relpath(place_on_site(target), folder or ".")

    return CODE_OR_LINK.sub(move, markdown), targets


def on_files(files, config):
    waiting = [
        *HOME_PAGES,
        "CHANGELOG.md",
        *(f"docs/{page.src_uri}" for page in files.documentation_pages()),
    ]
    seen = set(waiting)
    while waiting:
        path = waiting.pop()
        markdown, targets = move_links(path, read_as_markdown(path))
        place = place_on_site(path)
        if original := files.get_file_from_path(place):
            original.content_string = markdown
        else:
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, place, content=markdown, inclusion=unlisted))
        for target in set(targets) - seen:  # MkDocs reports a link to a file that is missing
            if (ROOT / target).exists() and place_on_site(target).startswith("repository/"):
                seen.add(target)
                waiting.append(target)
    return files


def on_page_markdown(markdown, **_):
    return DISPLAY_FORMULA.sub(lambda found: format_display_formula(found[1]), markdown)


def format_display_formula(latex):
    return f'<div style="overflow-x: auto">{convert(latex, display="block")}</div>'


def on_post_page(output, page, **_):
    """A browser chooses its font by the page's language, and might take a Japanese one."""
    is_chinese = page.file.name.endswith(".zh-CN")
    return output.replace('<html lang="en"', '<html lang="zh-CN"', 1) if is_chinese else output


def on_page_content(content, **_):
    return INLINE_FORMULA.sub(lambda found: convert(html.unescape(found[1])), content)
