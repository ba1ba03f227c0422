"""Array code for sound: speech features, sonification and YAMNet. Waveforms are mono float32 at 16 kHz."""

SAMPLE_RATE = 16_000
RECORDING_SUFFIXES = (
    ".wav",
    ".flac",
    ".mp3",
    ".ogg",
    ".oga",
    ".opus",
    ".m4a",
    ".mp4",
    ".mov",
    ".3gp",
    ".aac",
    ".amr",
    ".webm",
    ".wma",
    ".aif",
    ".aiff",
    ".caf",
    ".sph",
)
