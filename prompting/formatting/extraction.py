"""Extracts the marked text from the source files, and merges it into the catalogs."""

from io import BytesIO

from babel.messages.catalog import Catalog
from babel.messages.pofile import read_po, write_po

from prompting.formatting.catalog import CATALOG_DIRECTORY
from prompting.formatting.scanner import PACKAGE_DIRECTORY, find_marked_text, list_source_files


def extract_messages() -> Catalog:
    """Return every marked message, with the files that use it."""
    template = Catalog()
    for path in list_source_files():
        locations = [(path.relative_to(PACKAGE_DIRECTORY).as_posix(), 0)]
        for call in find_marked_text(path):
            if call.is_literal:
                message_id = call.templates if len(call.templates) > 1 else call.templates[0]
                comments = [call.comment] if call.comment else []
                template.add(message_id, None, locations, (), comments, context=call.context)
    return template


def read_catalog(language: str) -> Catalog:
    """Read the .po file of `language`, including its untranslated messages."""
    with (CATALOG_DIRECTORY / f"{language}.po").open("rb") as file:
        return read_po(file, abort_invalid=True)


def write_catalog(language: str, catalog: Catalog) -> None:
    """Write the .po file of `language`, without line numbers or obsolete messages.

    The file's own header is retained, since Babel's has placeholders for names and addresses.
    """
    path, body = CATALOG_DIRECTORY / f"{language}.po", BytesIO()
    header = path.read_text(encoding="utf-8").partition("\n\n")[0].rstrip()
    write_po(body, catalog, width=0, omit_header=True, ignore_obsolete=True, include_lineno=False)
    path.write_text(f"{header}\n\n{body.getvalue().decode().rstrip()}\n", encoding="utf-8")


def update_catalog(language: str, template: Catalog) -> Catalog:
    """Add the new messages of `template` to the file of `language`, and remove the unused."""
    catalog = read_catalog(language)
    catalog.update(template, no_fuzzy_matching=True, update_creation_date=False)
    for entry in catalog:
        entry.flags.clear()  # Babel guesses format flags, and marks a changed plural as fuzzy.
    write_catalog(language, catalog)
    return catalog
