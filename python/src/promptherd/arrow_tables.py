"""Arrow tables and `datasets` data sets are uploaded as Arrow, so that their columns keep their types."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator
from typing import IO, Any

from . import extras
from .errors import Refused


def as_batches(prompts: Any) -> tuple[str, Any] | None:
    """What messages call the prompts, and a RecordBatchReader. None if they are no such table."""
    datasets, pandas = sys.modules.get("datasets"), sys.modules.get("pandas")
    is_dataset = datasets is not None and isinstance(prompts, datasets.Dataset)
    is_frame = pandas is not None and isinstance(prompts, (pandas.DataFrame, pandas.Series))
    if not is_dataset and (is_frame or not hasattr(prompts, "__arrow_c_stream__") or not hasattr(prompts, "schema")):
        return None
    extras.require("pyarrow")
    import pyarrow

    if is_dataset:
        return "the Dataset", pyarrow.RecordBatchReader.from_batches(prompts.features.arrow_schema, _embedded(prompts))
    return "the table", pyarrow.RecordBatchReader.from_stream(prompts)


def has_paths(reader: Any, attach: Collection[str]) -> bool:
    """Whether an attached column names files, which must be read on this host."""
    return any(field.name in attach and "binary" not in str(field.type) for field in reader.schema)


def rows_in(reader: Any) -> Iterator[dict[str, Any]]:
    return (row for batch in reader for row in batch.to_pylist())


def write_batches(reader: Any, file: IO[bytes], name: str) -> None:
    """Writes nothing for a table without rows."""
    import pyarrow.ipc

    try:
        with pyarrow.ipc.new_stream(file, reader.schema) as writer:
            for batch in reader:
                writer.write_table(pyarrow.Table.from_batches([batch]), max_chunksize=_batch_rows(reader.schema))
    except (pyarrow.ArrowException, FileNotFoundError) as error:
        raise Refused(f"cannot read {name}: {str(error).splitlines()[0]}") from None
    if writer.stats.num_record_batches == 0:
        file.seek(0)


def _batch_rows(schema: Any) -> int:
    """The server holds one batch at a time, and a picture may have 20 MiB."""
    return 16 if any("binary" in str(field.type) for field in schema) else 1000


def _embedded(dataset: Any) -> Iterator[Any]:
    """An Image column may have only the paths of its pictures."""
    from datasets.table import embed_table_storage

    for table in dataset.with_format("arrow").iter(_batch_rows(dataset.features.arrow_schema)):
        yield from embed_table_storage(table.cast(dataset.features.arrow_schema)).to_batches()
