//! Parsing of types and column definitions in Iceberg, Spark and Trino syntax.

use super::{Parser, Token};
use crate::{Crs, EdgeAlgorithm, Field, FieldId, Result, Type, Value, Warning, WarningKind, closest_name};

/// Aliases of Iceberg's unparameterized type names.
static SYNONYMS: [(&str, Type); 14] = [
    ("BIGINT", Type::Long),
    ("INTEGER", Type::Int),
    ("SMALLINT", Type::Int),
    ("SHORT", Type::Int),
    ("TINYINT", Type::Int),
    ("BYTE", Type::Int),
    ("REAL", Type::Float),
    ("BOOL", Type::Boolean),
    ("TEXT", Type::String),
    ("VARBINARY", Type::Binary),
    ("BYTEA", Type::Binary),
    ("BLOB", Type::Binary),
    ("DATETIME", Type::Timestamp),
    ("VOID", Type::Unknown),
];

const SUGGESTED_TYPE_NAMES: &str = "BOOLEAN INT BIGINT FLOAT DOUBLE DECIMAL DATE TIME TIMESTAMP TIMESTAMPTZ \
    TIMESTAMP_NS TIMESTAMPTZ_NS STRING UUID BINARY FIXED VARIANT GEOMETRY GEOGRAPHY STRUCT ARRAY MAP";

#[doc(hidden)]
impl Parser {
    /// Parses a type. Each nested field gets an ID that no other from this parser has.
    pub fn data_type(&mut self) -> Result<Type> {
        let start = self.position();
        let name = match self.peek(0) {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_ascii_uppercase(),
            _ => return Err(self.expected("a type")),
        };
        self.advance();
        match name.as_str() {
            "STRUCT" | "ROW" => {
                self.parse_bracketed(|parser| parser.comma_separated(Self::column)).map(Type::Struct)
            }
            "ARRAY" | "LIST" => {
                Ok(Type::List(Box::new(self.parse_bracketed(|parser| parser.parse_member("element"))?)))
            }
            "MAP" => self.parse_bracketed(|parser| {
                let key = Field { required: true, ..parser.parse_member("key")? };
                parser.expect_symbol(",")?;
                Ok(Type::Map(Box::new([key, parser.parse_member("value")?])))
            }),
            "DECIMAL" | "NUMERIC" | "DEC" => {
                let digits = |parser: &mut Self| {
                    Ok((parser.unsigned()?, if parser.consume_symbol(",") { parser.unsigned()? } else { 0 }))
                };
                let (precision, scale) = self.parse_optional_arguments(digits)?.unwrap_or((38, 0));
                Type::decimal(precision, scale).map_err(|error| self.error_at(start, error))
            }
            "DOUBLE" => {
                self.consume_keywords("PRECISION");
                Ok(Type::Double)
            }
            "VARCHAR" | "CHAR" | "CHARACTER" => {
                self.consume_keywords("VARYING");
                if let Some(length) = self.parse_optional_arguments(Self::unsigned::<u64>)? {
                    self.warnings.push(Warning::new(
                        WarningKind::IgnoredSetting,
                        format!("{name}({length}) becomes STRING: Iceberg has no limit on length"),
                    ));
                }
                Ok(Type::String)
            }
            "BINARY" => Ok(self.parse_optional_arguments(Self::parse_fixed_length)?.unwrap_or(Type::Binary)),
            "FIXED" if self.consume_symbol("[") => {
                let ty = self.parse_fixed_length()?;
                self.expect_symbol("]")?;
                Ok(ty)
            }
            "FIXED" => self.parenthesized(Self::parse_fixed_length),
            "TIME" | "TIMESTAMP" | "TIMESTAMP_NTZ" | "TIMESTAMPTZ" | "TIMESTAMP_LTZ" => {
                self.parse_time_type(&name, start)
            }
            "GEOMETRY" => {
                Ok(Type::Geometry(self.parse_optional_arguments(Self::parse_crs)?.unwrap_or_default()))
            }
            "GEOGRAPHY" => {
                let (crs, algorithm) = self
                    .parse_optional_arguments(|parser| {
                        Ok((parser.parse_crs()?, parser.parse_edge_algorithm()?))
                    })?
                    .unwrap_or_default();
                Ok(Type::Geography(crs, algorithm))
            }
            _ => {
                let synonym = SYNONYMS.iter().find(|(synonym, _)| *synonym == name).map(|(_, ty)| ty.clone());
                synonym
                    .or_else(|| name.parse().ok())
                    .ok_or_else(|| self.error_at(start, format_unknown_type(&name)))
            }
        }
    }

    /// Parses `name [:] type` and its options: a table's column, or a struct's field.
    pub fn column(&mut self) -> Result<Field> {
        let name = self.name()?;
        self.parse_column_definition(name)
    }

    /// Parses a column's type, then `NOT NULL`, `DEFAULT constant`, `COMMENT 'text'` and `RENAMED FROM name` in
    /// any order. The default becomes both the initial and the write default.
    pub fn parse_column_definition(&mut self, name: String) -> Result<Field> {
        if *self.peek(0) == Token::Colon {
            self.advance();
        }
        let mut field = self.parse_member(&name)?;
        loop {
            if let Some(required) = self.consume_one_of(&[("NOT NULL", true), ("NULL", false)]) {
                field.required = required;
            } else if self.consume_keywords("DEFAULT") {
                field.write_default = self.parse_default_value(&field.ty)?;
                field.initial_default = field.write_default.clone();
            } else if self.consume_keywords("COMMENT") {
                field.doc = Some(self.text()?);
            } else if self.consume_keywords("RENAMED FROM") {
                let former = self.name()?;
                self.former_names.push((field.id, former));
            } else {
                return Ok(field);
            }
        }
    }

    /// Returns the `RENAMED FROM` hints parsed so far, by parser-assigned field ID. A statement that does not support
    /// them must reject them.
    pub fn take_former_names(&mut self) -> Vec<(FieldId, String)> {
        std::mem::take(&mut self.former_names)
    }

    /// Parses a default value of type `ty`; `None` is null. A nested default is the spec's JSON in quotes: with
    /// `'{}'`, each field of a struct uses its default.
    pub fn parse_default_value(&mut self, ty: &Type) -> Result<Option<Value>> {
        let start = self.position();
        self.literal()?.to_default(ty).map_err(|error| self.error_at(start, error))
    }

    fn parse_member(&mut self, name: &str) -> Result<Field> {
        self.last_field_id += 1;
        let field = Field::optional(self.last_field_id, name, self.data_type()?);
        Ok(Field { required: self.consume_keywords("NOT NULL"), ..field })
    }

    /// Spark's `<...>` or Trino's `(...)`.
    fn parse_bracketed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if !self.consume_symbol("<") {
            return self.parenthesized(inner);
        }
        let parsed = self.nested(inner)?;
        self.expect_symbol(">")?;
        Ok(parsed)
    }

    fn parse_optional_arguments<T>(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        (*self.peek(0) == Token::LParen).then(|| self.parenthesized(inner)).transpose()
    }

    fn parse_fixed_length(&mut self) -> Result<Type> {
        let start = self.position();
        Type::fixed(self.unsigned()?).map_err(|error| self.error_at(start, error))
    }

    fn parse_time_type(&mut self, name: &str, start: usize) -> Result<Type> {
        let digits: u8 = self.parse_optional_arguments(Self::unsigned)?.unwrap_or(6);
        let zones = [("WITH TIME ZONE", true), ("WITH LOCAL TIME ZONE", true), ("WITHOUT TIME ZONE", false)];
        let has_zone = match name {
            "TIME" | "TIMESTAMP" => self.consume_one_of(&zones).unwrap_or(false),
            _ => name != "TIMESTAMP_NTZ",
        };
        match (name == "TIME", digits, has_zone) {
            (true, ..=6, false) => Ok(Type::Time),
            (true, ..) => Err(self.error_at(start, "Iceberg's TIME has six digits at most, and no zone")),
            (false, ..=6, false) => Ok(Type::Timestamp),
            (false, ..=6, true) => Ok(Type::Timestamptz),
            (false, ..=9, false) => Ok(Type::TimestampNs),
            (false, ..=9, true) => Ok(Type::TimestamptzNs),
            (false, ..) => Err(self.error_at(start, "Iceberg's timestamps have nine digits at most")),
        }
    }

    /// `'EPSG:3857'`, `EPSG:3857`, or an SRID as Spark reads it.
    fn parse_crs(&mut self) -> Result<Crs> {
        let start = self.position();
        let name = match self.peek(0) {
            Token::SingleQuotedString(_) => self.string()?,
            Token::Number(..) => match self.unsigned::<u32>()? {
                0 => "SRID:0".into(),
                srid => return Ok(Crs::from_srid(srid)),
            },
            _ => {
                let authority = self.name()?;
                self.expect_symbol(":")?;
                let code = if matches!(self.peek(0), Token::Number(..)) {
                    self.advance().to_string()
                } else {
                    self.name()?
                };
                format!("{authority}:{code}")
            }
        };
        if name.trim().is_empty() || name.contains([',', '(', ')', '[', ']', '{', '\'', '"']) {
            return Err(self.error_at(
                start,
                "a CRS is a name such as 'EPSG:3857' or 'projjson:a_table_property', not a definition",
            ));
        }
        Ok(Crs::new(name.trim()))
    }

    fn parse_edge_algorithm(&mut self) -> Result<EdgeAlgorithm> {
        if !self.consume_symbol(",") {
            return Ok(EdgeAlgorithm::default());
        }
        let start = self.position();
        let name = if matches!(self.peek(0), Token::Word(_)) { self.name()? } else { self.string()? };
        name.parse().map_err(|error| self.error_at(start, error))
    }
}

fn format_unknown_type(name: &str) -> String {
    let known = SUGGESTED_TYPE_NAMES
        .split(' ')
        .chain(SYNONYMS.iter().map(|(synonym, _)| *synonym))
        .chain(["VARCHAR"]);
    match closest_name(name, known).or(name.starts_with("JSON").then_some("VARIANT")) {
        Some(closest) => format!("unknown type {name} (did you mean {closest}?)"),
        None => format!("unknown type {name} (the types are {})", SUGGESTED_TYPE_NAMES.replace(' ', ", ")),
    }
}
