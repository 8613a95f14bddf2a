//! Settings for `minijinja` where it would otherwise write another text than Jinja does in Python.

use std::io::Write;

use minijinja::value::{Kwargs, Rest, StringInput, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use minijinja_contrib::pycompat;

use crate::template::FueledText;

/// Unicode's white space, and four separators that Python counts as well.
const BLANKS: &str = "\t\n\x0B\x0C\r\x1C\x1D\x1E\x1F \u{85}\u{A0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\
    \u{2006}\u{2007}\u{2008}\u{2009}\u{200A}\u{2028}\u{2029}\u{202F}\u{205F}\u{3000}";

fn split_at_blanks(mut text: &str, limit: Option<usize>) -> Value {
    let is_blank = |c: char| BLANKS.contains(c);
    let mut words = Vec::new();
    loop {
        text = text.trim_start_matches(is_blank);
        if text.is_empty() {
            return words.into();
        }
        let end = text.find(is_blank).filter(|_| limit != Some(words.len())).unwrap_or(text.len());
        words.push(Value::from(&text[..end]));
        text = &text[end..];
    }
}

fn title(text: &str) -> String {
    let words = text.split_inclusive(|c: char| !c.is_lowercase() && !c.is_uppercase());
    let capitalize = |word: &str| {
        let (first, rest) = word.split_at(word.chars().next().map_or(0, char::len_utf8));
        first.to_uppercase() + &rest.to_lowercase()
    };
    words.map(capitalize).collect()
}

fn call_method(state: &mut State, value: &Value, method: &str, arguments: &[Value]) -> Result<Value, Error> {
    let by_blanks = arguments.first().is_none_or(Value::is_none);
    match (value.as_str(), method) {
        (Some(_), "strip" | "lstrip" | "rstrip") if by_blanks => {
            pycompat::unknown_method_callback(state, value, method, &[BLANKS.into()])
        }
        (Some(text), "split") if by_blanks => Ok(split_at_blanks(text, arguments.get(1).and_then(Value::as_usize))),
        (Some(text), "title") => Ok(title(text).into()),
        _ => pycompat::unknown_method_callback(state, value, method, arguments),
    }
}

/// In a list or a dictionary, Python escapes each character that cannot be printed.
fn escape_unprintable(text: &str) -> String {
    let escape = |c: char| match u32::from(c) {
        _ if c.is_ascii() || format!("a{c}").escape_debug().count() == 2 => c.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    text.chars().map(escape).collect()
}

fn to_text(state: &State, value: &Value) -> Result<Value, Error> {
    if value.as_object().is_none() {
        return minijinja::filters::string(state, value);
    }
    let mut text = FueledText { state, bytes: Vec::new() };
    write!(text, "{value}").map_err(|_| ErrorKind::OutOfFuel)?;
    Ok(escape_unprintable(&String::from_utf8_lossy(&text.bytes)).into())
}

/// Jinja also takes a text in place of the width.
fn indent(state: &State, arguments: Rest<ValueOrKwargs>) -> Result<String, Error> {
    let arguments = arguments.into_values();
    let (text, width, first, blank, named): (String, Option<Value>, Option<bool>, Option<bool>, Kwargs) =
        from_args(&arguments)?;
    let width = width.or(named.get("width")?).unwrap_or(4.into());
    let first = first.or(named.get("first")?).unwrap_or(false);
    let blank = blank.or(named.get("blank")?).unwrap_or(false);
    named.assert_all_used()?;
    let size = width.as_str().map_or_else(|| usize::try_from(width.clone()), |margin| Ok(margin.len()))?;
    state.consume_fuel(size.saturating_mul(text.split('\n').count()) as u64 / 64)?;
    let margin = width.as_str().map_or_else(|| " ".repeat(size), str::to_owned);
    let indented = |(place, line): (usize, &str)| {
        let wanted = if place == 0 { first } else { blank || !line.is_empty() };
        format!("{}{line}", if wanted { &margin } else { "" })
    };
    Ok(text.split('\n').enumerate().map(indented).collect::<Vec<_>>().join("\n"))
}

pub fn imitate(environment: &mut Environment) {
    environment.set_unknown_method_callback(call_method);
    environment.set_formatter(|output, state, value| {
        let text = to_text(state, value)?;
        minijinja::escape_formatter(output, state, &text)
    });
    environment.add_filter("indent", indent);
    environment.add_filter("string", to_text);
    environment.add_filter("trim", |text: StringInput, characters: Option<&str>| {
        minijinja::filters::trim(text, Some(characters.unwrap_or(BLANKS).into()))
    });
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());
    environment.add_test("sequence", |value: &Value| {
        matches!(value.kind(), ValueKind::Undefined | ValueKind::String | ValueKind::Seq | ValueKind::Map)
    });
}
