"""sentence-transformers' encode(), or ONNX Runtime in batches of texts that are alike in length."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import CORES, Stopwatch

Vectors = npt.NDArray[np.float32]
Encoder = Callable[[list[str], int], Vectors]


@functools.cache
def sentence_transformers(folder: str) -> Encoder:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device="cpu")
    return lambda texts, batch_size: model.encode(texts, batch_size=batch_size)


@functools.cache
def onnx_runtime(folder: str) -> Encoder:
    import onnxruntime
    import tokenizers

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(Path(folder, "onnx/model.onnx"), options, providers=["CPUExecutionProvider"])
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)

    def encode_batch(rows: list[list[int]]) -> Vectors:
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
        mask = (ids != 0).astype(np.int64)
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
        sums = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def encode(texts: list[str], batch_size: int) -> Vectors:
        rows = [each.ids for each in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(row) for row in rows])
        batches = [order[first : first + batch_size] for first in range(0, len(rows), batch_size)]
        return np.concatenate([encode_batch([rows[place] for place in batch]) for batch in batches])[np.argsort(order)]

    return encode


def measure(job: Job, settings: Settings) -> Measured:
    encode = {"sentence-transformers": sentence_transformers, "ONNX Runtime": onnx_runtime}[job["library"]](
        job["model"]
    )
    encode(job["texts"][:64], settings["batch size"])
    stopwatch = Stopwatch()
    vectors = encode(job["texts"], settings["batch size"])
    figures = stopwatch.read()
    np.save("vectors.npy", vectors)
    return figures, Path("vectors.npy").resolve()


if __name__ == "__main__":
    serve(measure)
