"""Results as text: tables, JSON, NIST's formats, subtitles, and tiers for Praat and ELAN."""
