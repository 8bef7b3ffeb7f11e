//! Typed hints, from which an application can name its own flag or parameter in an error or a warning.

use std::fmt::{self, Display, Formatter};

/// The change of options that resolves an error or a warning. It displays with the field names of
/// [`ReadOptions`](crate::ReadOptions).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionHint {
    /// Add the input's column to the schema.
    AddColumn,
    /// Set `encoding`.
    Encoding,
    /// Set `date_order`.
    DateOrder,
    /// Set `decimal_mark`.
    DecimalMark,
    /// Set `header` to one of these two lines.
    HeaderLines(u64, u64),
    /// Set `header` to [`Header::Absent`](crate::Header::Absent), or to this line.
    NoHeaderOrLine(u64),
    /// Set `header` if the detected header line is wrong.
    HeaderLine,
    /// Set `delimiter` or `header` if the detected value is wrong.
    DelimiterOrHeaderLine,
    /// Set `total_row`.
    TotalRow,
    /// Set `keep_empty_rows`.
    KeepEmptyRows,
    /// Unset this option, or set `format` if the detected format is wrong.
    Unset(OptionName),
}

/// An option of [`ReadOptions`](crate::ReadOptions) that applies only to some formats. It displays as the field name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionName {
    /// `encoding`.
    Encoding,
    /// `date_order`.
    DateOrder,
    /// `decimal_mark`.
    DecimalMark,
    /// `delimiter`.
    Delimiter,
    /// `header`, set to a line.
    HeaderLine,
    /// `header`, set to absent.
    NoHeader,
    /// `nulls`.
    Nulls,
    /// `keep_empty_rows`.
    KeepEmptyRows,
    /// `total_row`.
    TotalRow,
}

impl OptionName {
    /// Describes the inputs that the option applies to.
    pub(crate) fn describe_scope(self) -> &'static str {
        match self {
            Self::Encoding => "CSV and JSON",
            Self::DateOrder | Self::DecimalMark => "CSV, and to strings for columns that already have a type",
            _ => "CSV",
        }
    }
}

impl Display for OptionName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Encoding => "encoding",
            Self::DateOrder => "date_order",
            Self::DecimalMark => "decimal_mark",
            Self::Delimiter => "delimiter",
            Self::HeaderLine | Self::NoHeader => "header",
            Self::Nulls => "nulls",
            Self::KeepEmptyRows => "keep_empty_rows",
            Self::TotalRow => "total_row",
        })
    }
}

impl Display for OptionHint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddColumn => f.write_str("add it to the schema, or append with the option `evolve`"),
            Self::Encoding => f.write_str("set the option `encoding`, for example to windows-1252"),
            Self::DateOrder => f.write_str("set the option `date_order`"),
            Self::DecimalMark => f.write_str("set the option `decimal_mark`"),
            Self::HeaderLines(first, second) => {
                write!(f, "set the option `header` to Line({first}) or Line({second})")
            }
            Self::NoHeaderOrLine(line) => write!(
                f,
                "set the option `header` to Absent if the file has no header, or to Line({line}) if this is it"
            ),
            Self::HeaderLine => f.write_str("the option `header` selects another line"),
            Self::DelimiterOrHeaderLine => {
                f.write_str("if the file is being misread, set the option `delimiter` or `header`")
            }
            Self::TotalRow => f.write_str("set the option `total_row` to Skip or Keep"),
            Self::KeepEmptyRows => f.write_str("the option `keep_empty_rows` loads them as nulls"),
            Self::Unset(name) => write!(f, "unset `{name}`, or set `format` if the input is being misread"),
        }
    }
}
