//! Formatting and parsing of the spec's type strings, such as `decimal(9, 2)`.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::{Crs, EdgeAlgorithm, Error, Field, Result, Type};

static UNPARAMETERIZED_TYPES: [(&str, Type); 16] = [
    ("long", Type::Long),
    ("string", Type::String),
    ("int", Type::Int),
    ("double", Type::Double),
    ("float", Type::Float),
    ("boolean", Type::Boolean),
    ("date", Type::Date),
    ("time", Type::Time),
    ("timestamp", Type::Timestamp),
    ("timestamptz", Type::Timestamptz),
    ("timestamp_ns", Type::TimestampNs),
    ("timestamptz_ns", Type::TimestamptzNs),
    ("uuid", Type::Uuid),
    ("binary", Type::Binary),
    ("variant", Type::Variant),
    ("unknown", Type::Unknown),
];

const ALGORITHMS: [(&str, EdgeAlgorithm); 5] = [
    ("spherical", EdgeAlgorithm::Spherical),
    ("vincenty", EdgeAlgorithm::Vincenty),
    ("thomas", EdgeAlgorithm::Thomas),
    ("andoyer", EdgeAlgorithm::Andoyer),
    ("karney", EdgeAlgorithm::Karney),
];

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let format_member =
            |field: &Field| format!("{}{}", field.ty, if field.required { " not null" } else { "" });
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            Self::Fixed(length) => write!(f, "fixed[{length}]"),
            Self::Geometry(crs) if crs.is_default() => f.write_str("geometry"),
            Self::Geometry(crs) => write!(f, "geometry({crs})"),
            Self::Geography(crs, EdgeAlgorithm::Spherical) if crs.is_default() => f.write_str("geography"),
            Self::Geography(crs, algorithm) => write!(f, "geography({crs}, {algorithm})"),
            Self::Struct(fields) => {
                let members: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{}: {}", crate::quote_name(&field.name), format_member(field)))
                    .collect();
                write!(f, "struct<{}>", members.join(", "))
            }
            Self::List(element) => write!(f, "list<{}>", format_member(element)),
            Self::Map(pair) => write!(f, "map<{}, {}>", pair[0].ty, format_member(&pair[1])),
            other => {
                f.write_str(UNPARAMETERIZED_TYPES.iter().find(|(_, ty)| ty == other).ok_or(fmt::Error)?.0)
            }
        }
    }
}

/// Reads a type that is not nested, in any letter case.
impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if let Some((_, ty)) = UNPARAMETERIZED_TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text))
        {
            return Ok(ty.clone());
        }
        let unknown_type =
            || Error::Unsupported(format!("{text:?} is not a type of Iceberg's format versions 1 to 3"));
        let (name, arguments) = match text.split_once(['(', '[']) {
            Some((name, rest)) => {
                (name.trim(), Some(rest.strip_suffix([')', ']']).ok_or_else(unknown_type)?.trim()))
            }
            None => (text, None),
        };
        let parse_number = |digits: &str| digits.trim().parse::<u32>().map_err(|_| unknown_type());
        // PyIceberg puts a CRS and an algorithm in quotes.
        let unquote = |word: &'_ str| {
            word.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\'' | '"')).to_owned()
        };
        match (name.to_ascii_lowercase().as_str(), arguments) {
            ("decimal", Some(arguments)) => {
                let (precision, scale) = arguments.split_once(',').ok_or_else(unknown_type)?;
                Self::decimal(parse_number(precision)?.into(), parse_number(scale)?.into())
            }
            ("fixed", Some(length)) => Ok(Self::Fixed(parse_number(length)?)),
            ("geometry", None) => Ok(Self::Geometry(Crs::default())),
            ("geometry", Some(crs)) => Ok(Self::Geometry(Crs::new(&unquote(crs)))),
            ("geography", None) => Ok(Self::Geography(Crs::default(), EdgeAlgorithm::default())),
            ("geography", Some(arguments)) => Ok(match arguments.rsplit_once(',') {
                Some((crs, algorithm)) => {
                    Self::Geography(Crs::new(&unquote(crs)), unquote(algorithm).parse()?)
                }
                None => Self::Geography(Crs::new(&unquote(arguments)), EdgeAlgorithm::default()),
            }),
            _ => Err(unknown_type()),
        }
    }
}

impl Display for Crs {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Display for EdgeAlgorithm {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(ALGORITHMS.iter().find(|(_, algorithm)| algorithm == self).ok_or(fmt::Error)?.0)
    }
}

impl FromStr for EdgeAlgorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = ALGORITHMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(_, algorithm)| *algorithm).ok_or_else(|| {
            let names = ALGORITHMS.map(|(name, _)| name).join(", ");
            Error::Invalid(format!("{text:?} is not an edge algorithm; use one of {names}"))
        })
    }
}
