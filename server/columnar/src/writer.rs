//! Makes a Parquet file of lines of JSON, piece by piece.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, make_array};
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{DEFAULT_CREATED_BY, EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use serde_json::Value;

use crate::categories::Categories;
use crate::from_json::array;
use crate::{Result, schema};

const GROUP_ROWS: usize = 100_000;
const GROUP_BYTES: usize = 32 << 20;

#[derive(Default)]
struct RowGroup {
    leaves: Vec<ArrowColumnWriter>,
    /// These stand in for the leaves of the same number.
    categories: HashMap<usize, Categories>,
    rows: usize,
    bytes: usize,
}

pub struct Writer {
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    categories: schema::CategoryNames,
    group: RowGroup,
}

fn column(rows: &[Vec<Value>], at: usize, field: &Field) -> Option<ArrayRef> {
    array(&rows.iter().map(|row| &row[at]).collect::<Vec<_>>(), field.data_type()).map(make_array)
}

/// Moves the values that a column cannot hold into the last cell of their rows.
fn set_misfits_aside(rows: &mut [Vec<Value>], at: usize, field: &Field) {
    for row in rows.iter_mut().filter(|row| array(&[&row[at]], field.data_type()).is_none()) {
        let last = row.len() - 1;
        let mut key = field.name().clone();
        while row[last].get(&key).is_some() {
            key.push('_');
        }
        row[last][key] = row[at].take();
    }
}

impl Writer {
    pub fn new(plan: &[u8]) -> Result<Self> {
        let (shown, categories) = schema::from_plan(&serde_json::from_slice(plan)?)?;
        let schema = Arc::new(Schema::new(shown.fields().iter().map(schema::stored).collect::<Vec<_>>()));
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_created_by(format!("{DEFAULT_CREATED_BY} (build promptherd)"))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .build();
        add_encoded_arrow_schema_to_metadata(&shown, &mut properties);
        let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let (file, factory) =
            ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options)?.into_serialized_writer()?;
        Ok(Self { file, factory, schema, categories, group: RowGroup::default() })
    }

    pub fn write(&mut self, lines: &[u8]) -> Result<Vec<u8>> {
        let rows = serde_json::Deserializer::from_slice(lines).into_iter();
        let mut rows: Vec<Vec<Value>> = rows.collect::<serde_json::Result<_>>()?;
        if self.group.leaves.is_empty() {
            self.group.leaves = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        }
        let mut leaf = 0;
        for (at, field) in self.schema.fields().iter().enumerate() {
            if at + 1 == self.schema.fields().len() {
                rows.iter_mut().for_each(|row| row[at] = row[at].to_string().into());
            }
            let values = column(&rows, at, field).or_else(|| {
                set_misfits_aside(&mut rows, at, field);
                column(&rows, at, field)
            });
            let values = values.ok_or_else(|| format!("the column '{}' cannot hold its values", field.name()))?;
            for part in compute_leaves(field, &values)? {
                match self.categories.get(field.name()) {
                    Some(names) => {
                        let chunk = self.group.categories.entry(leaf).or_insert_with(|| Categories::new(names));
                        chunk.write(values.as_string());
                    }
                    None => self.group.leaves[leaf].write(&part)?,
                }
                leaf += 1;
            }
        }
        self.group.rows += rows.len();
        self.group.bytes += lines.len();
        if self.group.rows >= GROUP_ROWS || self.group.bytes >= GROUP_BYTES {
            self.end_group()?;
        }
        Ok(take(self.file.inner_mut()))
    }

    pub fn finish(&mut self) -> Result<Vec<u8>> {
        if self.group.rows > 0 {
            self.end_group()?;
        }
        self.file.finish()?;
        Ok(take(self.file.inner_mut()))
    }

    fn end_group(&mut self) -> Result<()> {
        let RowGroup { leaves, mut categories, .. } = take(&mut self.group);
        let columns = self.file.schema_descr().columns().to_vec();
        let mut group = self.file.next_row_group()?;
        for (at, (leaf, column)) in leaves.into_iter().zip(columns).enumerate() {
            match categories.remove(&at) {
                Some(chunk) => {
                    let (bytes, closed) = chunk.close(column)?;
                    group.append_column(&bytes, closed)?;
                }
                None => leaf.close()?.append_to_row_group(&mut group)?,
            }
        }
        group.close()?;
        Ok(())
    }
}
