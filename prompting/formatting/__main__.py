"""`python -m prompting.formatting` updates the catalogs from the source files."""

from prompting.formatting.catalog import LANGUAGES, SOURCE_LANGUAGE
from prompting.formatting.extraction import extract_messages, update_catalog


def main() -> None:
    """Update each catalog, and print how many of its messages have no translation."""
    template = extract_messages()
    for language in LANGUAGES:
        if language != SOURCE_LANGUAGE:
            catalog = update_catalog(language, template)
            missing_count = sum(
                not (all(entry.string or [""]) if entry.pluralizable else entry.string)
                for entry in catalog
            )
            print(f"{language}.po: {missing_count:,} of {len(catalog):,} messages are untranslated")


if __name__ == "__main__":
    main()
