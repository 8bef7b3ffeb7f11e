//! All terminal and file output. Rows and reports go to standard output, and everything else to standard error.

mod arrow_ipc;
mod format;

mod printer;
pub(crate) mod progress;
mod report;
mod sink;
mod style;
mod table;
mod terminal;

pub(crate) use self::format::RowFormat;
pub(crate) use self::printer::{Printer, RowArgs, count_rows, get_worker_count, parse_max_rows, print_rows};
pub(crate) use self::report::Report;
pub(crate) use self::style::{StyledLine, TextStyle};
pub(crate) use self::terminal::{
    format_count, format_size, print_error, print_library_warning, print_status, print_text, print_warning,
};
