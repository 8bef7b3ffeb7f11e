//! Text styles. They apply only on a terminal, and never if `NO_COLOR` is set.

use std::fmt::Display;

use console::Style;

use crate::escape::escape_line;

/// The role of a span of text, which determines its colour.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TextStyle {
    Normal,
    /// A heading or a keyword.
    Bold,
    /// Secondary text, such as IDs, borders and tree branches.
    Dim,
    /// A type, or a position in a file.
    Accent,
    /// Added, safe or passed.
    Success,
    /// Changed, or needing attention.
    Warning,
    /// Dropped, breaking or failed.
    Error,
}

impl TextStyle {
    pub(super) fn to_console_style(self) -> Style {
        let base = Style::new();
        match self {
            Self::Normal => base,
            Self::Bold => base.bold(),
            Self::Dim => base.dim(),
            Self::Accent => base.cyan(),
            Self::Success => base.green(),
            Self::Warning => base.yellow(),
            Self::Error => base.red(),
        }
    }
}

/// One line of styled spans. Control characters are escaped, so that a name can neither control the terminal nor
/// forge another line.
#[derive(Debug, Clone, Default)]
pub(crate) struct StyledLine(pub(super) String);

impl StyledLine {
    pub(crate) fn new(style: TextStyle, text: impl Display) -> Self {
        Self::default().append(style, text)
    }

    pub(crate) fn append(mut self, style: TextStyle, text: impl Display) -> Self {
        self.0 += &style.to_console_style().apply_to(escape_line(&text.to_string())).to_string();
        self
    }
}

impl<T: Display> From<T> for StyledLine {
    fn from(text: T) -> Self {
        Self::new(TextStyle::Normal, text)
    }
}
