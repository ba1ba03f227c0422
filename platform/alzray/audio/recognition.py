"""Speech recognition with Whisper.

Whisper invents text for silence and noise, and can say one phrase over and over. So it hears only what a voice detector
takes for speech, in windows that know nothing of each other, and a window that loops is decoded again.
"""

from __future__ import annotations

import ctypes
import functools
import importlib.metadata
import os
from pathlib import Path
from typing import Any

import numpy as np

from alzray.audio import SAMPLE_RATE
from alzray.audio.turns import Turns
from alzray.basics.device import default_device
from alzray.basics.errors import BadFile, InputError
from alzray.text.chat_writing import TimedWord
from alzray.text.transcript import words_in

_MOST_NO_SPEECH, _LEAST_LOG_PROBABILITY = 0.6, -1.0  # the limits of Whisper's authors
# Their sign of a loop, text that compresses well, also fits people who use few words. Ours is one phrase in a row.
_LEAST_LOOP_TURNS, _LEAST_LOOP_TOKENS = 4, 24
_NO_LOOPS = {"no_repeat_ngram_size": 8, "repetition_penalty": 1.1}  # they would also hide a person's own repetitions
_VOICE_DETECTION = {"min_silence_duration_ms": 300, "speech_pad_ms": 150, "min_speech_duration_ms": 150}
WINDOWS_AT_ONCE = 8
# Whisper stops at 224 tokens, and drops the rest of the window. Fluent Greek or Hindi needs more for 30 s.
_MOST_TOKENS = 220
_WINDOWS_S = (30, 15, 7)
_WHISPER_CODES = {"fil": "tl", "jv": "jw", "nb": "no"}

Windows = dict[int, list[Any]]  # the segments of each, by its start


def recognise(
    wave: np.ndarray, folder: Path, language: str | None = None, turns: Turns | None = None, on_gpu: bool = False
) -> tuple[list[TimedWord], str]:
    """The words and their language. With `turns`, all but the participant's are silenced."""
    model = load_recogniser(folder, on_gpu)
    if language:
        language = _WHISPER_CODES.get(language, language)
    if language and language not in model.supported_languages:
        raise InputError(f"this Whisper model does not know the language '{language}'. Change one of the two.")
    if turns:
        wave = _only_during(wave, turns.own_s)
    wave = wave / max(float(np.quantile(np.abs(wave), 0.999)), 1e-4) * 0.5  # the detector misses faint speech
    for window_s in _WINDOWS_S:
        windows, heard = _decoded_without_loops(model, wave, language, window_s)
        language = heard  # so that it is detected once
        if not any(map(_is_full, windows.values())):
            break

    words = []
    for segment in (segment for window in windows.values() for segment in window):
        if segment.no_speech_prob > _MOST_NO_SPEECH and segment.avg_logprob < _LEAST_LOG_PROBABILITY:
            continue
        for word in segment.words:
            if words_in(word.word):
                turn = turns.number_at((word.start + word.end) / 2) if turns else 0
                words.append(TimedWord(word.word.strip(), float(word.start), float(word.end), turn))
    if not words:
        raise BadFile("no speech was recognised in it")
    return words, heard


def _only_during(wave: np.ndarray, turns_s: np.ndarray) -> np.ndarray:
    kept = np.zeros_like(wave)
    for start, end in np.rint(turns_s * SAMPLE_RATE).astype(int):
        kept[start:end] = wave[start:end]
    return kept


def _decoded_without_loops(model: Any, wave: np.ndarray, language: str | None, window_s: int) -> tuple[Windows, str]:
    windows, language = _decoded(model, wave, language, chunk_length=window_s)
    if any(map(_loops, windows.values())):
        again, _ = _decoded(model, wave, language, chunk_length=window_s, **_NO_LOOPS)
        windows = {start: again.get(start, []) if _loops(own) else own for start, own in windows.items()}
    return windows, language


def _is_full(window: list[Any]) -> bool:
    return sum(len(segment.tokens) for segment in window) >= _MOST_TOKENS


def _decoded(model: Any, wave: np.ndarray, language: str | None, **options: Any) -> tuple[Windows, str]:
    """Also gives the language."""
    from faster_whisper import BatchedInferencePipeline

    segments, found = BatchedInferencePipeline(model).transcribe(
        wave,
        language,
        beam_size=1,
        temperature=0.0,
        word_timestamps=True,
        vad_parameters=dict(_VOICE_DETECTION),
        batch_size=WINDOWS_AT_ONCE,
        **options,
    )
    windows: Windows = {}
    for segment in segments:
        windows.setdefault(segment.seek, []).append(segment)
    return windows, found.language


def _loops(window: list[Any]) -> bool:
    tokens = np.array([token for segment in window for token in segment.tokens])
    for period in range(1, len(tokens) // _LEAST_LOOP_TURNS + 1):
        repeated = max(_LEAST_LOOP_TURNS * period, _LEAST_LOOP_TOKENS) - period
        is_repeat = tokens[period:] == tokens[:-period]
        if bytes([True] * repeated) in is_repeat.tobytes():
            return True
    return False


@functools.lru_cache(maxsize=1)
def load_recogniser(folder: Path, on_gpu: bool) -> Any:
    """With `on_gpu`, it is on this process's GPU if there is one."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the voice detector runs on ONNX Runtime
    import torch
    from faster_whisper import WhisperModel

    device = default_device() if on_gpu else torch.device("cpu")
    if device.type == "cuda":
        _load_cublas()
    threads = torch.get_num_threads()  # the cores that this worker was given
    # "default" keeps the precision that it was converted to.
    return WhisperModel(str(folder), device.type, device.index or 0, compute_type="default", cpu_threads=threads)


def _load_cublas() -> None:
    """CTranslate2 needs CUDA 12's, whatever torch has, and does not look for it among Python's packages."""
    try:
        package = importlib.metadata.distribution("nvidia-cublas-cu12")
    except importlib.metadata.PackageNotFoundError:
        raise InputError("speech recognition on a GPU needs: pip install nvidia-cublas-cu12") from None
    for name in ("libcublasLt.so.12", "libcublas.so.12"):
        ctypes.CDLL(str(package.locate_file(f"nvidia/cublas/lib/{name}")))
