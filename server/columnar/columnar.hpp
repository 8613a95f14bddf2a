// The C interface of the Rust crate in this folder, which wraps the crates `parquet` and `arrow-*`. It turns their
// values into JSON and back, as docs/exports.md lists, and knows nothing of prompts. A panic becomes an error.
#pragma once

#include <cstddef>

extern "C" {

// Reads a Parquet file, an Arrow file or an Arrow stream from the descriptor `input`, one batch of rows at a time, and
// writes frames to `output`. It closes both. A file can make the library ask for any amount of memory or stack, and a
// lack of either ends the process, so call this in a process of its own.
//
// A frame is a tag, the size of its content as 32 bits, and that content:
//   H  The first: {"rows": as declared, or 0, "schema": {"columns": [{"name", "type", "unsupported"}], "arrow": text}}
//   C  The second, if there are rows: {COLUMN: its categories in order}. It belongs in the schema, as "categories".
//   T  A cell that is text. The cells follow row by row.
//   J  Any other cell, as JSON.
//   N  The same, where null stands for a NaN or an infinity.
//   .  The last, if all went well.
//   L  The last, if a cell's JSON would be longer than `max_cell_bytes`.
//   !  The last, with the library's message, if the file is damaged.
void columnar_read(int input, int output, std::size_t max_cell_bytes);

struct ColumnarWriter;
using ColumnarAppend = void (*)(void* target, const char* bytes, std::size_t size);

// Begins a Parquet file, or appends an error's message and returns null. `plan` is JSON:
//   {"input": a schema, or {}, "columns": [{"name", "type", "feature", "from"}]}
// A type is the name of one of Arrow's, [TYPE] for a list, or {KEY: TYPE} for a struct. "feature" is optional, and is
// what `datasets` is to make of the column. If "from" names a column of the input, that gives both instead.
ColumnarWriter* columnar_writer_new(const char* plan, std::size_t size, ColumnarAppend append, void* target);

// Takes rows as JSON lists, or none to end the file, and appends the bytes of the file that are ready. The last cell of
// a row is an object, which gains the values that their columns cannot hold, and is written as text. On failure, it
// appends the message and returns false.
bool columnar_write(ColumnarWriter* writer, const char* lines, std::size_t size, ColumnarAppend append, void* target);

void columnar_writer_free(ColumnarWriter* writer);
}
