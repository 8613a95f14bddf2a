//! The C interface that `columnar.hpp` describes. No panic crosses it.

mod categories;
mod from_json;
mod reader;
mod schema;
mod to_json;
mod writer;

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::fd::FromRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Append = unsafe extern "C" fn(target: *mut c_void, bytes: *const u8, size: usize);

/// Runs `work`, and turns a panic into an error.
fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("the library failed").into())
    })
}

/// Gives the bytes, or the error's message, to `append`.
unsafe fn answer(result: Result<Vec<u8>>, append: Append, target: *mut c_void) -> bool {
    let succeeded = result.is_ok();
    let bytes = result.unwrap_or_else(|error| error.to_string().into_bytes());
    unsafe { append(target, bytes.as_ptr(), bytes.len()) };
    succeeded
}

/// # Safety
/// Both descriptors are open, and nothing else owns them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn columnar_read(input: c_int, output: c_int, max_cell_bytes: usize) {
    let (input, output) = unsafe { (File::from_raw_fd(input), File::from_raw_fd(output)) };
    reader::send_file(input, output, max_cell_bytes);
}

/// # Safety
/// `plan` points to `size` bytes, and `append` can be called with `target`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn columnar_writer_new(
    plan: *const u8,
    size: usize,
    append: Append,
    target: *mut c_void,
) -> *mut writer::Writer {
    let plan = unsafe { std::slice::from_raw_parts(plan, size) };
    match guarded(|| writer::Writer::new(plan)) {
        Ok(writer) => Box::into_raw(Box::new(writer)),
        Err(error) => {
            unsafe { answer(Err(error), append, target) };
            std::ptr::null_mut()
        }
    }
}

/// # Safety
/// `writer` is from `columnar_writer_new`, `lines` points to `size` bytes, and `append` can be called with `target`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn columnar_write(
    writer: &mut writer::Writer,
    lines: *const u8,
    size: usize,
    append: Append,
    target: *mut c_void,
) -> bool {
    let lines = unsafe { std::slice::from_raw_parts(lines, size) };
    let written = guarded(|| if lines.is_empty() { writer.finish() } else { writer.write(lines) });
    unsafe { answer(written, append, target) }
}

/// # Safety
/// `writer` is from `columnar_writer_new`, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn columnar_writer_free(writer: *mut writer::Writer) {
    drop(unsafe { Box::from_raw(writer) });
}
