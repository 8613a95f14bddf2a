//! Sends the rows of a Parquet or Arrow file as the frames of `columnar.hpp`.

use std::fs::File;
use std::io::{BufWriter, Read, Seek, Write};

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Schema};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use serde_json::{Value, json};

use crate::to_json::{Encoder, TooLarge, text_of};
use crate::{Result, guarded, schema};

const BATCH_BYTES: i64 = 4 << 20;
const BATCH_ROWS: i64 = 512;
const CATEGORY_BYTES: usize = 1 << 20;

/// Few enough that rows with pictures fit in memory.
fn rows_in_batch(group: &RowGroupMetaData) -> usize {
    let size = |column: &ColumnChunkMetaData| {
        column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or(0))
    };
    let bytes = group.columns().iter().map(size).fold(0, i64::saturating_add);
    (BATCH_BYTES / (bytes / group.num_rows().max(1)).max(1)).clamp(1, BATCH_ROWS) as usize
}

/// Of the columns that are dictionaries of text, as far as they fit in `CATEGORY_BYTES`.
fn categories_of(schema: &Schema, columns: &[ArrayData]) -> Value {
    let mut room = CATEGORY_BYTES;
    let mut found = json!({});
    for (field, column) in schema.fields().iter().zip(columns) {
        if !matches!(field.data_type(), DataType::Dictionary(_, values) if values.is_string()) {
            continue;
        }
        let values = &column.child_data()[0];
        let names = (0..values.len()).filter_map(|at| text_of(values, at));
        if let Some(left) = room.checked_sub(names.clone().map(|name| name.len() + 3).sum()) {
            room = left;
            found[field.name()] = names.map(String::from_utf8_lossy).collect();
        }
    }
    found
}

struct Sender {
    output: BufWriter<File>,
    encoder: Encoder,
    has_sent_categories: bool,
}

fn send(output: &mut impl Write, tag: u8, bytes: &[u8]) -> Result<()> {
    output.write_all(&[tag])?;
    output.write_all(&u32::try_from(bytes.len())?.to_ne_bytes())?;
    Ok(output.write_all(bytes)?)
}

impl Sender {
    fn file(&mut self, mut input: File) -> Result<()> {
        let mut magic = [0; 4];
        input.read_exact(&mut magic)?;
        input.rewind()?;
        match &magic {
            b"PAR1" | b"PARE" => self.parquet(input),
            b"ARRO" => {
                let reader = FileReader::try_new_buffered(input, None)?;
                self.head(&reader.schema(), 0)?;
                self.batches(reader).map(drop)
            }
            _ => {
                let reader = StreamReader::try_new_buffered(input, None)?;
                self.head(&reader.schema(), 0)?;
                self.batches(reader).map(drop)
            }
        }
    }

    fn parquet(&mut self, input: File) -> Result<()> {
        let footer = ArrowReaderMetadata::load(&input, ArrowReaderOptions::new())?;
        let groups = footer.metadata().row_groups();
        self.head(footer.schema(), groups.iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add))?;
        for (number, group) in groups.iter().enumerate() {
            let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(input.try_clone()?, footer.clone())
                .with_row_groups(vec![number])
                .with_batch_size(rows_in_batch(group))
                .build()?;
            let rows = self.batches(reader)?;
            if i64::try_from(rows)? != group.num_rows() {
                return Err(format!("a row group holds {rows} rows and declares {}", group.num_rows()).into());
            }
        }
        Ok(())
    }

    fn head(&mut self, schema: &Schema, rows: i64) -> Result<()> {
        let head = json!({"rows": rows, "schema": schema::describe(schema)});
        send(&mut self.output, b'H', head.to_string().as_bytes())?;
        Ok(self.output.flush()?)
    }

    /// Returns how many rows there were.
    fn batches(
        &mut self,
        batches: impl Iterator<Item = std::result::Result<RecordBatch, ArrowError>>,
    ) -> Result<usize> {
        let mut rows = 0;
        for batch in batches {
            let batch = batch?;
            let columns: Vec<ArrayData> = batch.columns().iter().map(Array::to_data).collect();
            if !std::mem::replace(&mut self.has_sent_categories, true) {
                send(&mut self.output, b'C', categories_of(&batch.schema(), &columns).to_string().as_bytes())?;
            }
            for row in 0..batch.num_rows() {
                columns.iter().try_for_each(|column| self.cell(column, row))?;
            }
            rows += batch.num_rows();
        }
        Ok(rows)
    }

    fn cell(&mut self, column: &ArrayData, row: usize) -> Result<()> {
        if let Some(text) = text_of(column, row) {
            return send(&mut self.output, b'T', text);
        }
        self.encoder.json.clear();
        self.encoder.value(column, row)?;
        let tag = if std::mem::take(&mut self.encoder.dropped_number) { b'N' } else { b'J' };
        send(&mut self.output, tag, &self.encoder.json)
    }
}

pub fn send_file(input: File, output: File, max_cell_bytes: usize) {
    let mut sender = Sender {
        output: BufWriter::with_capacity(1 << 16, output),
        encoder: Encoder::new(max_cell_bytes),
        has_sent_categories: false,
    };
    // If the last frame cannot be written, nobody is listening any more.
    let _ = match guarded(|| sender.file(input)) {
        Ok(()) => send(&mut sender.output, b'.', b""),
        Err(error) if error.is::<TooLarge>() => send(&mut sender.output, b'L', b""),
        Err(error) => send(&mut sender.output, b'!', error.to_string().as_bytes()),
    };
}
