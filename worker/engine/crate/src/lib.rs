//! The C interface that the headers in this folder describe. No panic crosses it.

mod grammar;
mod python;
mod template;
mod tokenizer;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Items that the caller lends for the length of a call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<T> {
    data: *const T,
    size: usize,
}

impl<T> Slice<T> {
    fn of(items: &[T]) -> Self {
        Self { data: items.as_ptr(), size: items.len() }
    }

    fn items(&self) -> &[T] {
        // An empty span of C++ may be a null pointer, which no slice may be.
        if self.size == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.size) } }
    }
}

impl Slice<u8> {
    fn text(&self) -> Result<&str> {
        std::str::from_utf8(self.items()).map_err(|_| "the text is not UTF-8".into())
    }
}

/// The caller's string, which takes a call's output or else its error.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Sink {
    assign: extern "C" fn(target: *mut c_void, bytes: Slice<u8>),
    target: *mut c_void,
}

impl Sink {
    /// A sink of our own, which must not outlive `target`.
    fn of(target: &mut Vec<u8>) -> Self {
        extern "C" fn assign(target: *mut c_void, bytes: Slice<u8>) {
            unsafe { *target.cast::<Vec<u8>>() = bytes.items().to_vec() };
        }
        Self { assign, target: std::ptr::from_mut(target).cast() }
    }

    fn put(self, bytes: impl AsRef<[u8]>) {
        (self.assign)(self.target, Slice::of(bytes.as_ref()));
    }

    /// Runs `work`. If that fails or panics, the sink gets the message.
    fn guard<T>(self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => self.put(error.to_string()),
            Err(panic) => match panic.downcast::<String>() {
                Ok(message) => self.put(*message),
                Err(other) => self.put(other.downcast_ref::<&str>().unwrap_or(&"the library failed")),
            },
        }
        None
    }

    /// Likewise, and the sink gets the output if all goes well.
    fn answer<T: AsRef<[u8]>>(self, work: impl FnOnce() -> Result<T>) -> bool {
        self.guard(work).map(|output| self.put(output)).is_some()
    }
}

#[unsafe(no_mangle)]
extern "C" fn base64_encode(bytes: Slice<u8>, sink: Sink) {
    sink.put(base64::encode(bytes.items()));
}
