//! Arrow's values as JSON. `from_json` is the reverse, and docs/exports.md has the table of both.

use std::fmt;
use std::io::Write;
use std::ops::Range;

use arrow_buffer::{bit_util, i256};
use arrow_data::{ArrayData, ByteView};
use arrow_schema::{DataType, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use half::f16;

use crate::Result;

#[derive(Debug)]
pub struct TooLarge;

impl fmt::Display for TooLarge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the value is too large")
    }
}

impl std::error::Error for TooLarge {}

pub const NANOSECONDS_IN_DAY: i128 = 86_400_000_000_000;

pub fn nanoseconds_in(unit: &TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

fn slot(data: &ArrayData, row: usize, width: usize) -> &[u8] {
    &data.buffers()[0][(data.offset() + row) * width..][..width]
}

/// Of any type that is stored as a whole number, or as the keys of a dictionary.
fn integer(data: &ArrayData, row: usize, stored_as: &DataType) -> i256 {
    let bytes = slot(data, row, stored_as.primitive_width().unwrap_or(0));
    let is_negative = !stored_as.is_unsigned_integer() && bytes.last().is_some_and(|byte| *byte > 127);
    let mut wide = [if is_negative { 255 } else { 0 }; 32];
    wide[..bytes.len()].copy_from_slice(bytes);
    i256::from_le_bytes(wide)
}

/// The bytes or the items that belong to a row.
fn span(data: &ArrayData, row: usize) -> Range<usize> {
    match data.data_type() {
        DataType::FixedSizeList(_, size) => {
            let start = (data.offset() + row) * *size as usize;
            start..start + *size as usize
        }
        DataType::LargeUtf8 | DataType::LargeBinary | DataType::LargeList(_) => {
            let offsets = data.buffer::<i64>(0);
            offsets[row] as usize..offsets[row + 1] as usize
        }
        _ => {
            let offsets = data.buffer::<i32>(0);
            offsets[row] as usize..offsets[row + 1] as usize
        }
    }
}

fn bytes(data: &ArrayData, row: usize) -> &[u8] {
    match data.data_type() {
        DataType::FixedSizeBinary(size) => slot(data, row, *size as usize),
        DataType::Utf8View | DataType::BinaryView => {
            let view = ByteView::from(data.buffer::<u128>(0)[row]);
            let size = view.length as usize;
            if size <= 12 {
                return &slot(data, row, 16)[4..][..size];
            }
            &data.buffers()[1 + view.buffer_index as usize][view.offset as usize..][..size]
        }
        _ => &data.buffers()[1][span(data, row)],
    }
}

/// None unless the value is text. The library has checked that it is UTF-8.
pub fn text_of(data: &ArrayData, row: usize) -> Option<&[u8]> {
    let is_text = matches!(data.data_type(), DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
    (is_text && data.is_valid(row)).then(|| bytes(data, row))
}

fn decimal(unscaled: i256, scale: i8) -> String {
    let text = unscaled.to_string();
    let (sign, digits) = text.split_at(usize::from(unscaled.is_negative()));
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        return text + &"0".repeat(places);
    }
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{sign}{whole}.{fraction}")
}

/// ISO 8601. None for another type, and beyond the calendar.
fn moment(count: i128, kind: &DataType) -> Option<String> {
    let (unit, format) = match kind {
        DataType::Date32 => (NANOSECONDS_IN_DAY, "%Y-%m-%d"),
        DataType::Date64 => (1_000_000, "%Y-%m-%d"),
        DataType::Timestamp(unit, None) => (nanoseconds_in(unit), "%Y-%m-%dT%H:%M:%S%.f"),
        DataType::Timestamp(unit, Some(_)) => (nanoseconds_in(unit), "%Y-%m-%dT%H:%M:%S%.fZ"),
        DataType::Time32(unit) | DataType::Time64(unit) => (nanoseconds_in(unit), "%H:%M:%S%.f"),
        _ => return None,
    };
    let seconds = i64::try_from((count * unit).div_euclid(1_000_000_000)).ok()?;
    let time = DateTime::<Utc>::from_timestamp(seconds, (count * unit).rem_euclid(1_000_000_000) as u32)?;
    Some(time.format(format).to_string())
}

pub struct Encoder {
    pub json: Vec<u8>,
    /// A NaN or an infinity, which JSON lacks, was written as null.
    pub dropped_number: bool,
    max_bytes: usize,
}

impl Encoder {
    pub fn new(max_bytes: usize) -> Self {
        Self { json: Vec::new(), dropped_number: false, max_bytes }
    }

    pub fn value(&mut self, data: &ArrayData, row: usize) -> Result<()> {
        use DataType::*;
        self.make_room(0)?;
        let kind = data.data_type();
        match kind {
            _ if data.is_null(row) || kind.is_null() => self.json.extend(b"null"),
            Boolean => write!(self.json, "{}", bit_util::get_bit(&data.buffers()[0], data.offset() + row))?,
            Float16 | Float32 | Float64 => self.float(slot(data, row, kind.primitive_width().unwrap_or(0)))?,
            Utf8 | LargeUtf8 | Utf8View => {
                self.make_room(bytes(data, row).len())?;
                serde_json::to_writer(&mut self.json, str::from_utf8(bytes(data, row))?)?;
            }
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
                self.make_room(bytes(data, row).len() / 3 * 4)?;
                let encoded = BASE64_STANDARD.encode(bytes(data, row));
                write!(self.json, "\"data:application/octet-stream;base64,{encoded}\"")?;
            }
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
                write!(self.json, "\"{}\"", decimal(integer(data, row, kind), *scale))?;
            }
            Dictionary(keys, _) => self.value(&data.child_data()[0], integer(data, row, keys).as_i128() as usize)?,
            List(_) | LargeList(_) | FixedSizeList(..) | Map(..) => {
                self.json.push(b'[');
                for (number, item) in span(data, row).enumerate() {
                    self.json.extend((number > 0).then_some(b','));
                    self.value(&data.child_data()[0], item)?;
                }
                self.json.push(b']');
            }
            Struct(fields) => {
                self.json.push(b'{');
                for (number, (field, child)) in fields.iter().zip(data.child_data()).enumerate() {
                    self.json.extend((number > 0).then_some(b','));
                    serde_json::to_writer(&mut self.json, field.name())?;
                    self.json.push(b':');
                    self.value(child, data.offset() + row)?;
                }
                self.json.push(b'}');
            }
            _ => {
                let count = integer(data, row, kind).as_i128();
                match moment(count, kind) {
                    Some(text) => write!(self.json, "\"{text}\"")?,
                    None => serde_json::to_writer(&mut self.json, &count)?,
                }
            }
        }
        Ok(())
    }

    fn make_room(&self, more: usize) -> Result<()> {
        if self.json.len() + more > self.max_bytes { Err(TooLarge.into()) } else { Ok(()) }
    }

    /// With the fewest digits that give the same number in its own width.
    fn float(&mut self, bytes: &[u8]) -> Result<()> {
        let start = self.json.len();
        match bytes.len() {
            2 => serde_json::to_writer(&mut self.json, &f16::from_le_bytes(bytes.try_into()?).to_f32())?,
            4 => serde_json::to_writer(&mut self.json, &f32::from_le_bytes(bytes.try_into()?))?,
            _ => serde_json::to_writer(&mut self.json, &f64::from_le_bytes(bytes.try_into()?))?,
        }
        self.dropped_number |= &self.json[start..] == b"null";
        Ok(())
    }
}
