//! Chat templates, by the crate `minijinja`.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State, Value};
use serde_json::json;

use crate::{Result, Sink, Slice, python};

type Host = extern "C" fn(call: Slice<u8>, sink: Sink) -> bool;

/// Fuel bounds how deeply values nest, and the library recurses over them. Untouched pages cost no memory.
const STACK_BYTES: usize = 256 << 20;

fn on_large_stack<T: Send>(work: impl FnOnce() -> std::result::Result<T, Error> + Send) -> Result<T> {
    let done = std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map(|thread| thread.join())
    })?;
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(|error| {
        json!({"line": error.line(), "kind": error.kind().to_string(), "detail": error.detail()}).to_string().into()
    })
}

fn call_host(host: Host, name: &str, state: &State, mut arguments: Vec<Value>) -> std::result::Result<String, Error> {
    let failure = |detail: String| Error::new(ErrorKind::InvalidOperation, detail);
    let named = arguments.pop_if(|last| last.is_kwargs());
    let call = minijinja::context! { name, arguments, named, date => state.lookup("the date") };
    let mut text = FueledText { state, bytes: Vec::new() };
    serde_json::to_writer(&mut text, &call).map_err(|error| failure(error.to_string()))?;
    let mut answer = Vec::new();
    let succeeded = host(Slice::of(&text.bytes), Sink::of(&mut answer));
    let answer = String::from_utf8_lossy(&answer).into_owned();
    if succeeded { Ok(answer) } else { Err(failure(answer)) }
}

/// A list that holds another twice over is cheap to make and may be huge to write, so writing costs fuel.
pub struct FueledText<'a, 'template, 'env> {
    pub state: &'a State<'template, 'env>,
    pub bytes: Vec<u8>,
}

impl std::io::Write for FueledText<'_, '_, '_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.state.consume_fuel(1 + bytes.len() as u64 / 64).map_err(std::io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn template_new(source: Slice<u8>, host: Host, sink: Sink) -> Option<Box<Environment<'static>>> {
    sink.guard(|| {
        let source = source.text()?.to_owned();
        on_large_stack(|| {
            let mut environment = Environment::new();
            environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
            environment.set_auto_escape_callback(|_| AutoEscape::None);
            python::imitate(&mut environment);
            let hosted = |name: &'static str| {
                move |state: &State, arguments: Rest<ValueOrKwargs>| {
                    call_host(host, name, state, arguments.into_values())
                }
            };
            environment.add_filter("tojson", hosted("tojson"));
            environment.add_function("raise_exception", hosted("raise_exception"));
            environment.add_function("strftime_now", hosted("strftime_now"));
            environment.add_template_owned("chat", source)?;
            Ok(Box::new(environment))
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn template_free(_: Option<Box<Environment<'static>>>) {}

#[unsafe(no_mangle)]
pub extern "C" fn template_render(parsed: &Environment<'static>, variables: Slice<u8>, fuel: u64, sink: Sink) -> bool {
    sink.answer(|| {
        let variables: Value = serde_json::from_slice(variables.items())?;
        let mut environment = parsed.clone();
        environment.set_fuel(Some(fuel));
        on_large_stack(|| environment.get_template("chat")?.render(variables))
    })
}
