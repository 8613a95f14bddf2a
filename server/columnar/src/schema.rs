//! The types of a file's columns on their way from the input to the export.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::Result;

fn is_supported(kind: &DataType) -> bool {
    use DataType::*;
    match kind {
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => is_supported(item.data_type()),
        Struct(fields) => {
            let is_first = |at: usize, field: &FieldRef| fields.find(field.name()).is_some_and(|found| found.0 == at);
            let is_fine = |(at, field): (usize, &FieldRef)| is_first(at, field) && is_supported(field.data_type());
            !fields.is_empty() && fields.iter().enumerate().all(is_fine)
        }
        Dictionary(_, values) => is_supported(values),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => *scale >= 0,
        Interval(_) | Union(..) | RunEndEncoded(..) | ListView(_) | LargeListView(_) => false,
        _ => true,
    }
}

/// Leaves out what may differ between the shards of one table.
fn plain_name(kind: &DataType) -> String {
    match kind {
        DataType::Utf8 => "string".into(),
        DataType::List(item) | DataType::Map(item, _) => format!("list<{}>", plain_name(item.data_type())),
        DataType::Struct(fields) => {
            let member = |field: &FieldRef| format!("{}: {}", field.name(), plain_name(field.data_type()));
            format!("struct<{}>", fields.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        _ => kind.to_string().to_lowercase(),
    }
}

/// The `schema` of `columnar.hpp`.
pub fn describe(schema: &Schema) -> Value {
    let column = |field: &FieldRef| {
        let mut column = json!({"name": field.name(), "type": plain_name(stored(field).data_type())});
        if !is_supported(field.data_type()) {
            column["unsupported"] = true.into();
        }
        column
    };
    let columns: Vec<Value> = schema.fields().iter().map(column).collect();
    json!({"columns": columns, "arrow": parquet::arrow::encode_arrow_schema(schema)})
}

/// Applies `change` to the type of a field and of all the fields in it, innermost first.
fn rewrite(field: &Field, change: fn(DataType) -> DataType) -> Field {
    use DataType::*;
    let inner = |field: &FieldRef| Arc::new(rewrite(field, change));
    let kind = match field.data_type() {
        List(item) => List(inner(item)),
        LargeList(item) => LargeList(inner(item)),
        FixedSizeList(item, size) => FixedSizeList(inner(item), *size),
        Map(entries, sorted) => Map(inner(entries), *sorted),
        Struct(fields) => Struct(fields.iter().map(inner).collect()),
        Dictionary(keys, values) => {
            let values = rewrite(&Field::new("", *values.clone(), true), change);
            Dictionary(keys.clone(), Box::new(values.data_type().clone()))
        }
        other => other.clone(),
    };
    // A new field is not ordered, which is right unless `categories` writes it.
    Field::new(field.name(), change(kind), field.is_nullable()).with_metadata(field.metadata().clone())
}

/// As readers are to see it. Parquet lacks some units of time, which are replaced as pyarrow replaces them.
fn shown(field: &Field) -> Field {
    rewrite(field, |kind| match kind {
        DataType::Date64 => DataType::Date32,
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone),
        DataType::Time32(_) => DataType::Time32(TimeUnit::Millisecond),
        other => other,
    })
}

/// The plainest of the types that Parquet stores alike.
pub fn stored(field: &FieldRef) -> Field {
    use DataType::*;
    rewrite(field, |kind| match kind {
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        LargeList(item) | FixedSizeList(item, _) => List(item),
        Dictionary(_, values) => *values,
        other => other,
    })
}

fn parse_type(kind: &Value) -> Result<DataType> {
    Ok(match kind {
        Value::String(name) => name.parse()?,
        Value::Array(item) if item.len() == 1 => DataType::new_list(parse_type(&item[0])?, true),
        Value::Object(members) => {
            let fields = members.iter().map(|(name, kind)| Ok(Field::new(name, parse_type(kind)?, true)));
            DataType::Struct(fields.collect::<Result<Vec<_>>>()?.into())
        }
        _ => return Err(format!("{kind} is no type").into()),
    })
}

fn decode(encoded: &Value) -> Result<Schema> {
    let Some(encoded) = encoded.as_str() else { return Ok(Schema::empty()) };
    Ok(arrow_ipc::convert::try_schema_from_ipc_buffer(&BASE64_STANDARD.decode(encoded)?)?)
}

/// By the name of their column.
pub type CategoryNames = HashMap<String, Vec<String>>;

/// The schema for the `plan` of `columnar.hpp`. It keeps what `datasets` and pandas have noted about the input's columns,
/// such as the names of a `ClassLabel`, or that a column is an `Int64`.
pub fn from_plan(plan: &Value) -> Result<(Schema, CategoryNames)> {
    let input = decode(&plan["input"]["arrow"])?;
    let mut categories = CategoryNames::new();
    let notes = |key| input.metadata.get(key).and_then(|text| text.parse::<Value>().ok()).unwrap_or_default();
    let (datasets, pandas) = (notes("huggingface"), notes("pandas"));
    let (mut fields, mut features, mut dtypes) = (Vec::new(), Map::new(), Vec::new());
    for column in plan["columns"].as_array().ok_or("the plan has no columns")? {
        let name = column["name"].as_str().ok_or("a column has no name")?;
        let mut feature = &column["feature"];
        if let Some((_, field)) = column["from"].as_str().and_then(|from| input.fields().find(from)) {
            let names = serde_json::from_value(plan["input"]["categories"][field.name()].clone()).ok();
            let is_ordered = names.is_some() && field.dict_is_ordered() == Some(true);
            fields.push(shown(field).with_name(name).with_nullable(true).with_dict_is_ordered(is_ordered));
            categories.extend(names.map(|names| (name.to_string(), names)));
            feature = &datasets["info"]["features"][field.name()];
            let mut noted = pandas["columns"].as_array().into_iter().flatten();
            if let Some(mut dtype) = noted.find(|dtype| dtype["field_name"] == **field.name()).cloned() {
                (dtype["name"], dtype["field_name"]) = (name.into(), name.into());
                dtypes.push(dtype);
            }
        } else {
            fields.push(Field::new(name, parse_type(&column["type"])?, true));
        }
        if !feature.is_null() {
            features.insert(name.into(), feature.clone());
        }
    }
    let mut metadata = HashMap::new();
    metadata.insert("huggingface".to_string(), json!({"info": {"features": features}}).to_string());
    if !dtypes.is_empty() {
        let pandas = json!({"index_columns": [], "column_indexes": [], "columns": dtypes});
        metadata.insert("pandas".to_string(), pandas.to_string());
    }
    Ok((Schema::new(fields).with_metadata(metadata), categories))
}
