//! Validation of the schemas that Firn writes.

use foldhash::{HashMap, HashSet};

use crate::{ColumnPath, Error, Field, FieldId, FormatVersion, Result, Schema, Type, Value, fold_name};

/// The highest field ID that a table may use; the spec reserves the rest.
pub const MAX_FIELD_ID: FieldId = i32::MAX - 200;

/// The maximum nesting depth of a schema.
pub const MAX_NESTING: usize = 32;

impl Schema {
    /// The minimum format version that supports these columns.
    pub fn min_format_version(&self) -> FormatVersion {
        self.walk().filter_map(find_v3_feature).next().map_or(FormatVersion::V1, |_| FormatVersion::V3)
    }

    /// Checks that the schema can be written to a table of this format version.
    ///
    /// # Errors
    /// The first violation: a duplicate ID or name, an empty struct, excessive nesting, an invalid default or
    /// identifier field, or a feature that the version lacks.
    pub fn validate(&self, version: FormatVersion) -> Result<()> {
        self.validate_change(&[], version)
    }

    /// Like [`Schema::validate`], but tolerates a violation that the field already has in `previous_schemas`: the
    /// table's current schema, then all from newest to oldest. Other engines validate less, and their violations must
    /// not block a change to another column.
    pub(crate) fn validate_change(&self, previous_schemas: &[&Schema], version: FormatVersion) -> Result<()> {
        self.validate_structure(previous_schemas)?;
        if version >= FormatVersion::V3 {
            return Ok(());
        }
        match self
            .walk()
            .find_map(|field| Some((field.id, find_new_violation(field, previous_schemas, find_v3_feature)?)))
        {
            Some((id, feature)) => Err(Error::NeedsFormatVersion {
                what: format!("{feature} of column {}", self.path_of(id).unwrap_or_default()),
                needed: FormatVersion::V3,
                current: version,
            }),
            None => Ok(()),
        }
    }

    /// Checks the fields selected by `is_new` against the rules that apply only to fields that Firn creates.
    ///
    /// # Errors
    /// If a struct's default gives values to its fields, a CRS is a definition and not a name, a fixed length is
    /// beyond the limit, or the names of two siblings differ only in letter case.
    pub fn validate_new_fields(&self, is_new: impl Fn(&Field) -> bool) -> Result<()> {
        let has_members =
            |default: &Option<Value>| matches!(default, Some(Value::Struct(members)) if !members.is_empty());
        let mut sibling_names = HashMap::default();
        for field in self.walk().filter(|field| is_new(field)) {
            let parent_id = self.parent(field.id).map(|parent| parent.id);
            let folded_duplicate = sibling_names.insert((parent_id, fold_name(&field.name)), &field.name);
            let violation = match &field.ty {
                _ if folded_duplicate.is_some_and(|name| *name != field.name) => {
                    "differs from a sibling only in letter case, which Spark and DuckDB ignore; choose another name"
                }
                Type::Fixed(length) if let Err(error) = Type::fixed(*length) => {
                    &format!("is too long: {error}")
                }
                Type::Geometry(crs) | Type::Geography(crs, _)
                    if crs.as_str().trim().is_empty()
                        || crs.as_str().contains([',', '(', ')', '[', ']', '{']) =>
                {
                    "needs a CRS that is a name, such as EPSG:3857 or projjson:a_table_property"
                }
                _ if has_members(&field.initial_default) || has_members(&field.write_default) => {
                    "is a struct, whose default can only be NULL or '{}'; give its fields their own defaults"
                }
                _ => continue,
            };
            return Err(Error::Invalid(format!(
                "column {} {violation}",
                self.path_of(field.id).unwrap_or_default()
            )));
        }
        Ok(())
    }

    /// Checks that field IDs are unique, which reading requires of a schema from any engine.
    pub(crate) fn check_readable(&self) -> Result<()> {
        let mut ids = HashSet::default();
        for field in self.walk() {
            if !ids.insert(field.id) {
                let reason = format_args!("schema {} gives two fields the ID {}", self.id(), field.id);
                return Err(Error::corrupt("table metadata", reason));
            }
        }
        Ok(())
    }

    pub(crate) fn validate_structure(&self, previous_schemas: &[&Schema]) -> Result<()> {
        if self.fields().is_empty() {
            return Err(Error::Invalid("a table needs at least one column".into()));
        }
        StructureValidator { previous_schemas, ..StructureValidator::default() }
            .check(self.fields(), &ColumnPath::default())?;
        let was_invalid = |id: FieldId| {
            previous_schemas.first().is_some_and(|old| {
                old.identifier_field_ids().contains(&id) && old.check_identifier(id).is_err()
            })
        };
        let mut checked = self.identifier_field_ids().iter().filter(|id| !was_invalid(**id));
        checked.try_for_each(|id| self.check_identifier(*id))
    }

    fn check_identifier(&self, id: FieldId) -> Result<()> {
        let field = self
            .field(id)
            .ok_or_else(|| Error::Invalid(format!("identifier field {id} is not in the schema")))?;
        let violation = if !field.required {
            "it may be null; make it NOT NULL first"
        } else if !field.ty.is_ordered() || field.ty.is_floating() {
            "identifiers cannot be nested, variant, geo or floating-point values"
        } else if self.is_repeated(id) {
            "it is nested in a list or a map"
        } else if self.ancestors(id).any(|ancestor| !ancestor.required) {
            "it is nested in a struct that may be null"
        } else {
            return Ok(());
        };
        Err(Error::Invalid(format!(
            "{} cannot be an identifier field: {violation}",
            self.path_of(id).unwrap_or_default()
        )))
    }
}

fn find_v3_feature(field: &Field) -> Option<String> {
    if field.ty.min_format_version() == FormatVersion::V3 {
        Some(format!("the type {}", field.ty))
    } else {
        (field.initial_default.is_some() || field.write_default.is_some()).then(|| "the default".into())
    }
}

/// Returns the violation of `rule` in `field`, unless the field's latest previous definition has the same one.
fn find_new_violation(
    field: &Field,
    previous_schemas: &[&Schema],
    rule: fn(&Field) -> Option<String>,
) -> Option<String> {
    let violation = rule(field)?;
    let inherited = previous_schemas.iter().find_map(|schema| schema.field(field.id)).and_then(rule);
    Some(violation).filter(|violation| inherited.as_ref() != Some(violation))
}

#[derive(Default)]
struct StructureValidator<'a> {
    previous_schemas: &'a [&'a Schema],
    ids: HashSet<FieldId>,
    dotted_names: HashSet<String>,
}

impl StructureValidator<'_> {
    fn check(&mut self, fields: &[Field], parent: &ColumnPath) -> Result<()> {
        for field in fields {
            let path = parent.child(&field.name);
            let violation = if path.parts().len() > MAX_NESTING {
                Some(format!("is nested more than {MAX_NESTING} levels deep"))
            } else if !(0..=MAX_FIELD_ID).contains(&field.id) || !self.ids.insert(field.id) {
                Some(format!("has the ID {}, which is duplicate or reserved", field.id))
            } else if !self.dotted_names.insert(path.parts().join(".")) {
                Some("has the same full name as another column; choose another".into())
            } else {
                find_new_violation(field, self.previous_schemas, find_field_violation)
            };
            if let Some(violation) = violation {
                return Err(Error::Invalid(format!("column {path} {violation}")));
            }
            self.check(field.ty.children(), &path)?;
        }
        Ok(())
    }
}

fn find_field_violation(field: &Field) -> Option<String> {
    let violation = match field.ty {
        _ if field.name.is_empty() => "has an empty name",
        Type::Struct(ref children) if children.is_empty() => {
            "is a struct with no fields, which Parquet cannot store"
        }
        Type::Map(ref pair) if !pair[0].required => "is a map whose keys may be null, which the spec forbids",
        Type::Unknown if field.required => {
            "is of type unknown, which is always null, so it cannot be NOT NULL"
        }
        Type::Fixed(length) if length == 0 || i32::try_from(length).is_err() => {
            "has a fixed length out of range"
        }
        Type::Decimal { precision, scale } if Type::decimal(precision.into(), scale.into()).is_err() => {
            "has a precision or scale out of range"
        }
        _ => {
            return [&field.initial_default, &field.write_default]
                .into_iter()
                .flatten()
                .find_map(|value| find_default_violation(value, &field.ty));
        }
    };
    Some(violation.into())
}

fn find_default_violation(default: &Value, ty: &Type) -> Option<String> {
    match ty {
        Type::Unknown | Type::Variant | Type::Geometry(_) | Type::Geography(..) => {
            Some(format!("is of type {ty}, whose default can only be null"))
        }
        _ => default.to_json(ty).err().map(|error| format!("has an invalid default: {error}")),
    }
}
