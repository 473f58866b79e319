"""A MkDocs hook that makes the manual's links to files outside docs/ work in the built site.

On a git host, a link such as ../../examples/coupled leads to the repository's own view of that path. For the
site, this hook makes a page under source/ that shows the same files, and points the link at that page.
"""

import json
import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
SOURCE = "source/"
# The first two alternatives match code, so that text in code is never taken for a link.
LINK = re.compile(r"^ *```(?s:.*?)^ *```|`[^`\n]*`|(?<=\]\()(?P<path>[^\s:#)]+)(?=[#)])", re.M)


def linked_paths(page: Path) -> set[Path]:
    links = LINK.finditer(page.read_text())
    return {(page.parent / link["path"]).resolve() for link in links if link["path"]}


def place_in_site(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return str(path.relative_to(DOCS))
    return SOURCE + str(path.relative_to(ROOT)).removesuffix(".md") + ".md"


def as_code_block(file: Path) -> str:
    return f"`````{file.suffix[1:]}\n{file.read_text().rstrip()}\n`````\n"


def listing(path: Path) -> str:
    """Returns a Markdown page that shows one file, or all the files of a directory."""
    title = f"# `{path.relative_to(ROOT)}`\n\n"
    if path.is_file():
        return title + as_code_block(path)
    files = sorted(file for file in path.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return title + "\n".join(f"## `{file.relative_to(path)}`\n\n{as_code_block(file)}" for file in files)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Adds a page for each path outside docs/ that a page links to. MkDocs reports those that are missing."""
    unread = [Path(file.abs_src_path) for file in files.documentation_pages()]
    while unread:
        for path in sorted(linked_paths(unread.pop())):
            if path.exists() and not files.get_file_from_path(place_in_site(path)):
                file = File(place_in_site(path), str(DOCS), config.site_dir, config.use_directory_urls)
                file.abs_src_path = str(path)
                files.append(file)
                if path.suffix == ".md":
                    unread.append(path)
    return files


def on_page_read_source(page: Page, config: MkDocsConfig) -> str:
    path = Path(page.file.abs_src_path)
    if path.suffix != ".md":
        return listing(path)

    def redirect(link: re.Match[str]) -> str:
        if not link["path"]:
            return link[0]
        target = place_in_site((path.parent / link["path"]).resolve())
        return os.path.relpath(target, Path(page.file.src_uri).parent)

    return LINK.sub(redirect, path.read_text())


def on_post_build(config: MkDocsConfig) -> None:
    """Takes the added pages out of the search index, where they would crowd out the manual's own."""
    path = Path(config.site_dir, "search/search_index.json")
    index = json.loads(path.read_text())
    index["docs"] = [entry for entry in index["docs"] if not entry["location"].startswith(SOURCE)]
    path.write_text(json.dumps(index))
