//! Writes a column of categories. Readers take the categories and their rank from the column's dictionary page, which
//! the library would fill with only those that occur, in the order in which they do.

use std::collections::HashMap;

use arrow_array::StringArray;
use arrow_buffer::Buffer;
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::Result;

/// One row group's part of the column.
#[derive(Default)]
pub struct Categories {
    codes_by_name: HashMap<String, u32>,
    dictionary: Vec<u8>,
    is_present: Vec<bool>,
    codes: Vec<u32>,
}

/// The head of a bit-packed run of that many values, in Parquet's hybrid encoding.
fn run_head(count: usize) -> Vec<u8> {
    let (mut rest, mut head) = (count.div_ceil(8) << 1 | 1, Vec::new());
    while rest > 127 {
        head.push(rest as u8 | 128);
        rest >>= 7;
    }
    head.push(rest as u8);
    head
}

impl Categories {
    pub fn new(names: &[String]) -> Self {
        let mut categories = Self::default();
        for name in names {
            categories.code_of(name);
        }
        categories
    }

    fn code_of(&mut self, name: &str) -> u32 {
        if let Some(code) = self.codes_by_name.get(name) {
            return *code;
        }
        let code = self.codes_by_name.len() as u32;
        self.dictionary.extend((name.len() as u32).to_le_bytes());
        self.dictionary.extend(name.as_bytes());
        self.codes_by_name.insert(name.into(), code);
        code
    }

    pub fn write(&mut self, values: &StringArray) {
        for value in values {
            self.is_present.push(value.is_some());
            let code = value.map(|name| self.code_of(name));
            self.codes.extend(code);
        }
    }

    fn data_page(&self) -> Vec<u8> {
        let mut levels = run_head(self.is_present.len());
        levels.extend(self.is_present.iter().copied().collect::<Buffer>().as_slice());
        let width = if self.codes_by_name.len() <= 256 { 1 } else { 4 };
        let mut page = [&(levels.len() as u32).to_le_bytes()[..], &levels, &[width as u8 * 8]].concat();
        page.extend(run_head(self.codes.len()));
        for at in 0..self.codes.len().next_multiple_of(8) {
            page.extend(&self.codes.get(at).unwrap_or(&0).to_le_bytes()[..width]);
        }
        page
    }

    /// The column chunk, for `append_column`.
    pub fn close(self, column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        let rows = self.is_present.len();
        let data = Page::DataPage {
            buf: self.data_page().into(),
            num_values: rows as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let dictionary = Page::DictionaryPage {
            buf: self.dictionary.into(),
            num_values: self.codes_by_name.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        let mut chunk = TrackedWrite::new(Vec::new());
        let mut write = |page: Page| {
            let size = page.buffer().len();
            SerializedPageWriter::new(&mut chunk).write_page(CompressedPage::new(page, size))
        };
        write(dictionary)?;
        let data_offset = write(data)?.offset;
        let bytes = chunk.into_inner()?;
        let metadata = ColumnChunkMetaData::builder(column)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(rows as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(data_offset as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(bytes.len() as i64)
            .build()?;
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes.into(), closed))
    }
}
