"""What was said: transcripts, their words, and measures of language."""
