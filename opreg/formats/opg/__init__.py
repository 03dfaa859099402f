"""opreg's own files: `.opg` text, and `.opz`, which zips that text with its arrays."""
