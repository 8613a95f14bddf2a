"""Turns a function into an engine.

    from promptherd import engine

    model = load_my_model(engine.config().device)
    engine.serve(lambda request: model(request.prompt, seed=request.seed))

This file needs only the standard library and nothing else of the package, so a copy of it works anywhere.

Under promptherd, importing it sets standard input and output aside for the protocol. From then on, whatever Python,
a C library or a child process prints goes to the job's log.
"""

from __future__ import annotations

import functools
import json
import os
import queue
import shutil
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Protocol, Union

__all__ = ["Answer", "Config", "Fatal", "Refusal", "Reply", "Request", "config", "progress", "serve", "serve_batches"]

# The worker sends its requests in a burst. A batch starts once none has come for this many seconds.
_LULL = 0.02

# The least time between two progress lines, in seconds.
_PROGRESS_INTERVAL = 0.25

# The campaign's report names the version of each of these that the engine has imported.
_LIBRARIES = ("torch", "jax", "transformers", "diffusers", "vllm", "sentence_transformers", "onnxruntime")

_DTYPES = {"torch.float32": "fp32", "torch.float16": "fp16", "torch.bfloat16": "bf16"}

# The endings by which the worker, too, tells a picture from another attachment.
_PICTURES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff"}


class Refusal(Exception):
    """Fails the prompt for good, as when it is too long. After any other exception it is tried again."""


class Fatal(Exception):
    """The engine cannot go on, and is restarted. A CUDA error counts as one."""


@dataclass(frozen=True)
class Config:
    """What loading needs."""

    device: str = "cpu"  # Or "cuda".
    dtype: str | None = None  # "fp32", "fp16" or "bf16", if the campaign names one.
    threads: int | None = None
    params: dict[str, Any] = field(default_factory=dict)  # The campaign's.
    inputs: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Request:
    id: str
    prompt: str
    seed: int
    params: dict[str, Any]  # The campaign's, with the prompt's own on top.
    dir: Path  # An empty folder for this attempt's files.
    attachments: list[Path] = field(
        default_factory=list
    )  # The prompt's files. They are read-only, and stay until the reply.
    meta: dict[str, Any] = field(default_factory=dict)  # The row's other columns, if `meta=True` has asked for them.

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The prompt as a chat, with the parameter `system` in front unless it has a system message.

        The content of a message with pictures is a list of {"type": "image", "path"} and {"type": "text", "text"}.
        """
        parts = [{"type": "image", "path": str(path)} for path in self.attachments if path.suffix.lower() in _PICTURES]
        if parts and self.prompt:
            parts.append({"type": "text", "text": self.prompt})
        chat: list[dict[str, Any]] = list(
            self.params.get("messages") or [{"role": "user", "content": parts or self.prompt}]
        )
        if self.params.get("system") is not None and chat[0]["role"] != "system":
            chat.insert(0, {"role": "system", "content": self.params["system"]})
        return chat


class Picture(Protocol):
    """A Pillow image, for one."""

    def save(self, path: str, /) -> object: ...


@dataclass(frozen=True)
class Reply:
    """An answer with several parts. A file's name is looked for in the request's `dir`; any other file is copied."""

    text: str | None = None
    files: Sequence[str | os.PathLike[str] | Picture] = ()
    meta: Mapping[str, Any] | None = None

    # The optional keys of a result.
    json: Any = None
    choices: Mapping[str, float] | None = None
    logprobs: Sequence[Mapping[str, Any]] | None = None
    reasoning: str | None = None
    tool_calls: Sequence[Mapping[str, Any]] | None = None
    embedding: Any = None  # A list of numbers, or an array.


Answer = Union[str, os.PathLike[str], Picture, Reply, Mapping[str, Any], Exception]
"""Text, a file, an image, a Reply or a dict with its keys, or what went wrong with one request of a batch."""


def config() -> Config:
    """The campaign's settings. Outside promptherd they are the defaults, so an engine can be tried by hand."""
    given = json.loads(os.environ.get("PROMPTHERD_CONFIG") or "{}")
    return Config(**{key: given[key] for key in Config.__dataclass_fields__ if given.get(key) is not None})


def serve(answer: Callable[[Request], Answer], *, meta: bool = False) -> None:
    """Answers one request at a time, until there are no more. Load the model first.

    With `meta`, each request has its row's other columns.
    """
    serve_batches(lambda batch: [answer(batch[0])], size=1, meta=meta)


def serve_batches(
    answer: Callable[[list[Request]], Iterable[Answer]],
    size: int = 8,
    *,
    dtype: object = None,
    meta: bool = False,
    mixed_params: bool = False,
) -> None:
    """Calls `answer` with up to `size` requests, whose `params` are equal but for `messages`, for one answer each.

    It never waits for a full batch. If a batch raises, its requests are tried one by one, so only the guilty fail.
    `dtype` is PyTorch's, of the loaded model. With `meta`, each request has its row's other columns. With
    `mixed_params`, the `params` of a batch may differ, so `answer` must read those of each request.
    """
    if not 1 <= size <= 4096:
        raise ValueError(f"the size of a batch must be from 1 to 4096, not {size}.")
    source, _ = _set_streams_aside()
    software = {name: str(getattr(sys.modules[name], "__version__", "")) for name in _LIBRARIES if name in sys.modules}
    facts = {"software": software, "dtype": _DTYPES.get(str(dtype)), "meta": bool(meta)}
    _send([json.dumps({"ready": True, "capacity": size} | {key: value for key, value in facts.items() if value})])
    for batch in _batches(source, size, mixed_params):
        _answer_batch(answer, batch)


def progress() -> None:
    """Says that the current call is getting on, which starts its `prompt_timeout` anew.

    Call it from the loop of a long answer, as for each token or step. It is cheap, and any thread may call it.
    """
    _unanswered.report()


class _Unanswered:
    """The ids of the requests that have been read and not answered, for the progress lines."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ids: list[str] = []
        self._running: list[str] = []
        self._reported_at = 0.0

    def add(self, request: Request) -> None:
        with self._lock:
            if not self._ids:
                self._reported_at = time.monotonic()
            self._ids.append(request.id)

    def start(self, batch: list[Request]) -> None:
        with self._lock:
            self._running = [request.id for request in batch]
        self.report()

    def answer_running(self, lines: list[str]) -> None:
        with self._lock:
            self._ids, self._running = self._waiting(), []
            _send(lines)

    def report(self) -> None:
        with self._lock:
            if self._running and time.monotonic() - self._reported_at >= _PROGRESS_INTERVAL:
                self._reported_at = time.monotonic()
                _send([json.dumps({"progress": self._running, "waiting": self._waiting()})])

    def _waiting(self) -> list[str]:
        running = set(self._running)
        return [id_ for id_ in self._ids if id_ not in running]


_unanswered = _Unanswered()


@functools.cache
def _set_streams_aside() -> tuple[IO[bytes], IO[bytes]]:
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink


def _send(lines: list[str]) -> None:
    _, sink = _set_streams_aside()
    sys.stdout.flush()
    sink.write("".join(line + "\n" for line in lines).encode())
    sink.flush()


def _batches(source: IO[bytes], size: int, mixed_params: bool) -> Iterator[list[Request]]:
    arrivals: queue.SimpleQueue[Request | Exception | None] = queue.SimpleQueue()

    def read() -> None:
        try:
            for request in map(_read_request, filter(bytes.strip, source)):
                _unanswered.add(request)
                arrivals.put(request)
        except Exception as error:
            arrivals.put(error)
        arrivals.put(None)

    threading.Thread(target=read, daemon=True).start()
    waiting: list[Request] = []
    is_open = True
    while is_open or waiting:
        while is_open and len(waiting) < size:
            try:
                arrival = arrivals.get(timeout=_LULL if waiting else None)
            except queue.Empty:
                break
            if isinstance(arrival, Exception):
                raise arrival
            is_open = arrival is not None
            waiting += [] if arrival is None else [arrival]
        fits = [mixed_params or _settings(request) == _settings(waiting[0]) for request in waiting]
        batch = [request for request, fit in zip(waiting, fits) if fit]
        waiting = [request for request, fit in zip(waiting, fits) if not fit]
        if batch:
            yield batch


def _read_request(line: bytes) -> Request:
    """A request that is typed by hand needs only `id` and `prompt`."""
    given = json.loads(line)
    folder = Path(given.get("dir") or tempfile.mkdtemp(prefix="promptherd-"))
    attachments = [Path(path) for path in given.get("attachments", [])]
    params, meta = given.get("params") or {}, given.get("meta") or {}
    return Request(given["id"], given["prompt"], given.get("seed", 0), params, folder, attachments, meta)


def _settings(request: Request) -> dict[str, Any]:
    return {name: value for name, value in request.params.items() if name != "messages"}


def _answer_batch(answer: Callable[[list[Request]], Iterable[Answer]], batch: list[Request]) -> None:
    _unanswered.start(batch)
    answers = _call(answer, batch)
    for fatal in filter(_is_fatal, [answers] if isinstance(answers, Exception) else answers):
        # With no id, nobody is blamed, and the worker runs each of the requests alone.
        blamed = {"id": batch[0].id} if len(batch) == 1 else {}
        _unanswered.answer_running([json.dumps({**blamed, "error": _describe(fatal), "fatal": True})])
        sys.exit(1)
    if not isinstance(answers, Exception):
        _unanswered.answer_running([_reply_line(request, each) for request, each in zip(batch, answers)])
    elif len(batch) == 1:
        _unanswered.answer_running([_reply_line(batch[0], answers)])
    else:
        for request in batch:
            _answer_batch(answer, [request])


def _call(answer: Callable[[list[Request]], Iterable[Answer]], batch: list[Request]) -> list[Answer] | Exception:
    try:
        given = answer(list(batch))
        if isinstance(given, (str, Mapping)) or not isinstance(given, Iterable):
            raise TypeError(f"a batch needs a list with one answer for each request, not {type(given).__name__}")
        answers = []
        for each in given:
            answers.append(each)
            # A generator computes each answer as it is asked for. One that never ends must still time out.
            if len(answers) < len(batch):
                progress()
        if len(answers) != len(batch):
            raise ValueError(f"there are {len(answers)} answers to {len(batch)} requests")
    except Exception as error:
        if not isinstance(error, Refusal):
            traceback.print_exc()
        # The frames may hold the very tensors for which there was no room.
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)
    return answers


def _is_fatal(answer: object) -> bool:
    return isinstance(answer, Fatal) or (isinstance(answer, RuntimeError) and "CUDA error" in str(answer))


def _describe(error: object) -> str:
    return str(error) if isinstance(error, (Refusal, Fatal)) else f"{type(error).__name__}: {error}"


def _reply_line(request: Request, answer: Answer) -> str:
    if isinstance(answer, Exception):
        return json.dumps({"id": request.id, "error": _describe(answer), "retry": not isinstance(answer, Refusal)})
    try:
        reply = _as_reply(answer)
        files = [_file_name(request, file, place) for place, file in enumerate(reply.files)]
        message = (
            {"id": request.id}
            | {key: value for key, value in vars(reply).items() if value is not None}
            | {"files": files}
        )
        return json.dumps(message, allow_nan=False, default=_as_json)
    except Exception as error:
        return _reply_line(request, error)


def _as_reply(answer: Any) -> Reply:
    if isinstance(answer, Reply):
        return answer
    if isinstance(answer, str):
        return Reply(text=answer)
    if isinstance(answer, Mapping):
        return Reply(**answer)
    if isinstance(answer, os.PathLike) or hasattr(answer, "save"):
        return Reply(files=[answer])
    raise TypeError(f"an answer is text, an image, a Path or a Reply, not {type(answer).__name__}")


def _file_name(request: Request, file: str | os.PathLike[str] | Picture, place: int) -> str:
    if not isinstance(file, (str, os.PathLike)):
        name = f"image{f'_{place}' if place else ''}.{request.params.get('format') or 'png'}"
        file.save(str(request.dir / Path(name).name))
        return name
    path = request.dir / file if (request.dir / file).exists() else Path(file)
    if request.dir.resolve() in path.resolve().parents:
        return str(path.resolve().relative_to(request.dir.resolve()))
    shutil.copyfile(path, request.dir / path.name)
    return path.name


def _as_json(value: Any) -> Any:
    if hasattr(value, "tolist"):  # The numbers and arrays of numpy and torch.
        return value.tolist()
    raise TypeError(f"a value of type {type(value).__name__} cannot go into `text` or `meta`")


if "PROMPTHERD_CONFIG" in os.environ:
    _set_streams_aside()
