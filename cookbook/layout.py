"""Where the course's files are, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CHAPTERS = PACKAGE / "chapters"
TRANSLATIONS = PACKAGE / "translations" / "zh"
OUTPUT_PHRASES = TRANSLATIONS / "outputs.toml"
SAMPLES = PACKAGE / "samples"

# A wheel carries the notebooks, the docs and the READMEs inside the package.
CHECKOUT = None if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent
_TOP = CHECKOUT or PACKAGE
NOTEBOOKS = _TOP / "notebooks"
DOCS = _TOP / "docs"
README = _TOP / "README.md"
README_ZH = _TOP / "README.zh.md"
