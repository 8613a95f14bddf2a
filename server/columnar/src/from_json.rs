//! JSON values as an Arrow array: the reverse of `to_json`, for the types that `schema::stored` gives.

use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, i256};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use half::f16;
use serde_json::Value;

use crate::to_json::{NANOSECONDS_IN_DAY, nanoseconds_in};

fn unscaled(text: &str, scale: i8) -> Option<i256> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let padding = usize::try_from(scale).ok()?.checked_sub(fraction.len())?;
    i256::from_string(&format!("{whole}{fraction}{}", "0".repeat(padding)))
}

fn count_of_moment(text: &str, kind: &DataType) -> Option<i128> {
    let (time, unit) = match kind {
        DataType::Date32 => (text.parse::<NaiveDate>().ok()?.into(), NANOSECONDS_IN_DAY),
        DataType::Timestamp(unit, _) => (text.trim_end_matches('Z').parse().ok()?, nanoseconds_in(unit)),
        DataType::Time32(unit) | DataType::Time64(unit) => {
            (NaiveDateTime::new(NaiveDate::default(), text.parse::<NaiveTime>().ok()?), nanoseconds_in(unit))
        }
        _ => return None,
    };
    let time = time.and_utc();
    let nanoseconds = i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos());
    (nanoseconds % unit == 0).then_some(nanoseconds / unit)
}

fn push_integer(value: &Value, kind: &DataType, out: &mut MutableBuffer) -> Option<()> {
    use DataType::*;
    let number = match (value, kind) {
        (
            Value::String(text),
            Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale),
        ) => unscaled(text, *scale)?,
        (Value::String(text), _) => i256::from_i128(count_of_moment(text, kind)?),
        (Value::Number(number), _) if kind.is_integer() || kind.is_temporal() => i256::from_i128(number.as_i128()?),
        _ => return None,
    };
    let bytes = number.to_le_bytes();
    let (kept, rest) = bytes.split_at(kind.primitive_width()?);
    let sign = if !kind.is_unsigned_integer() && *kept.last()? > 127 { 255 } else { 0 };
    rest.iter().all(|byte| *byte == sign).then(|| out.extend_from_slice(kept))
}

fn push_float(value: &Value, kind: &DataType, out: &mut MutableBuffer) -> Option<()> {
    let text = value.as_number()?.as_str();
    match kind {
        DataType::Float16 => out.push(f16::from_f32(text.parse().ok()?)),
        DataType::Float32 => out.push(text.parse::<f32>().ok()?),
        _ => {
            let number: f64 = text.parse().ok()?;
            let loses_digits = !text.contains(['.', 'e', 'E']) && number.abs() >= 2_f64.powi(53);
            return (!loses_digits).then(|| out.push(number));
        }
    }
    Some(())
}

fn push_bytes(value: &Value, kind: &DataType, out: &mut MutableBuffer) -> Option<()> {
    let text = value.as_str()?;
    if *kind == DataType::Utf8 {
        out.extend_from_slice(text.as_bytes());
        return Some(());
    }
    let bytes = BASE64_STANDARD.decode(text.strip_prefix("data:")?.split_once(";base64,")?.1).ok()?;
    let fits = !matches!(kind, DataType::FixedSizeBinary(size) if *size as usize != bytes.len());
    fits.then(|| out.extend_from_slice(&bytes))
}

/// `push` takes each value that is not null, and returns how many bytes or items there are by then.
fn offsets<'a>(values: &[&'a Value], mut push: impl FnMut(&'a Value) -> Option<usize>) -> Option<Buffer> {
    let mut offsets = vec![0_i32];
    for value in values {
        offsets.push(if value.is_null() { *offsets.last()? } else { push(value)?.try_into().ok()? });
    }
    Some(Buffer::from_vec(offsets))
}

type Push = fn(&Value, &DataType, &mut MutableBuffer) -> Option<()>;

fn fixed_width(values: &[&Value], kind: &DataType, width: usize, push: Push) -> Option<Buffer> {
    let mut out = MutableBuffer::new(values.len() * width);
    for value in values {
        if value.is_null() { out.extend_zeros(width) } else { push(value, kind, &mut out)? }
    }
    Some(out.into())
}

/// None if the type cannot hold one of the values.
pub fn array(values: &[&Value], kind: &DataType) -> Option<ArrayData> {
    let array_of_kind = ArrayData::builder(kind.clone()).len(values.len());
    let filled = match kind {
        DataType::Null => return values.iter().all(|value| value.is_null()).then(|| array_of_kind.build().ok())?,
        DataType::Boolean => {
            let bits = values.iter().map(|value| value.as_bool().or(value.is_null().then_some(false)));
            array_of_kind.add_buffer(bits.collect::<Option<Buffer>>()?)
        }
        DataType::Utf8 | DataType::Binary => {
            let mut bytes = MutableBuffer::new(0);
            let offsets = offsets(values, |value| push_bytes(value, kind, &mut bytes).map(|()| bytes.len()))?;
            array_of_kind.add_buffer(offsets).add_buffer(bytes.into())
        }
        DataType::List(item) | DataType::Map(item, _) => {
            let mut items = Vec::new();
            let offsets = offsets(values, |value| {
                items.extend(value.as_array()?);
                Some(items.len())
            })?;
            array_of_kind.add_buffer(offsets).add_child_data(array(&items, item.data_type())?)
        }
        DataType::Struct(fields) => {
            for value in values.iter().filter(|value| !value.is_null()) {
                value.as_object()?.keys().try_for_each(|key| fields.find(key).map(drop))?;
            }
            let children = fields.iter().map(|field| {
                array(&values.iter().map(|value| &value[field.name()]).collect::<Vec<_>>(), field.data_type())
            });
            array_of_kind.child_data(children.collect::<Option<_>>()?)
        }
        DataType::FixedSizeBinary(size) => {
            array_of_kind.add_buffer(fixed_width(values, kind, *size as usize, push_bytes)?)
        }
        _ => {
            let push = if kind.is_floating() { push_float } else { push_integer };
            array_of_kind.add_buffer(fixed_width(values, kind, kind.primitive_width()?, push)?)
        }
    };
    filled.nulls(Some(values.iter().map(|value| !value.is_null()).collect::<NullBuffer>())).build().ok()
}
