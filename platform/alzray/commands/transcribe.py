"""`alzray transcribe`: recordings as CHAT transcripts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from alzray.basics.errors import InputError
from alzray.basics.files import write_text
from alzray.basics.settings import Settings
from alzray.commands.batch import Ledger, named_files, table_of_files
from alzray.engine.work import Engine
from alzray.inputs.cache import Cache
from alzray.inputs.kinds.recognised import CHAT, DEFAULT_RECOGNISER, Language, RecognisedInput
from alzray.inputs.prepare import prepare
from alzray.store.outputs import Outputs, lasting_folder
from alzray.text.chat_writing import with_media


class _Recognition(Settings):
    recogniser: str = DEFAULT_RECOGNISER
    language: Language | None = None
    channel: PositiveInt | None = None
    use_gpu: bool = False


def transcribe(
    recordings: Iterable[str | Path], out: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Writes `<name>.cha` for each recording, with time marks. It never replaces one that you have corrected.

    Args:
        recordings: Files or glob patterns.
        out: The folder to write to.
        settings: `recogniser`, a Whisper model's folder or its name on the hub; `language`, such as "en"; `channel`;
            and `use_gpu`.

    Returns:
        By the name of each transcript, why it was not written, or "" if it was.

    Example:
        >>> alzray.transcribe(["interviews/*.wav"], "transcripts", {"language": "en"})
    """
    given = _Recognition.parse(dict(settings or {}), "--set")
    files = named_files(recordings)
    if not files:
        raise InputError("give at least one recording.")
    spec = RecognisedInput(
        kind="recognised", column="file", weights=given.recogniser, **given.model_dump(exclude={"recogniser"})
    )
    folder, cache = lasting_folder(out), Cache.default()
    ledger = Ledger(folder, "transcribe", files)
    with Outputs(folder, "transcribe", files.values()) as outputs:
        inputs = {"transcripts": spec.with_weights()}
        with Engine(cache.place, folder) as engine:
            prepared = prepare(inputs, table_of_files(list(files.values())), cache, engine.run_jobs_if_long)
        items = dict(zip(files, prepared.items["transcripts"], strict=True))
        # Only now, since the user may have corrected a transcript meanwhile.
        problems = {name: item.problem or _why_kept(f"{name}.cha", outputs) for name, item in items.items()}
        entries = {name: item.usable_entry for name, item in items.items() if item.usable_entry and not problems[name]}
        ledger.take_names({name: items[name].content for name in entries})
        outputs.claim(f"{name}.cha" for name in entries)
        for name, entry in entries.items():
            write_text(outputs.path(f"{name}.cha"), with_media(entry.facts()[CHAT], files[name].path.stem))
    return problems


def _why_kept(name: str, outputs: Outputs) -> str:
    obstacle = outputs.obstacle(name)
    return f"{outputs.folder / name} {obstacle}, and is kept as it is" if obstacle else ""
