//! `firn schema`.

use std::collections::HashMap;

use console::measure_text_width;
use firn_evolution::{partition_terms, sort_keys};
use firn_spec::{Alias, At, Field, FieldId, Schema, TableMetadata, Value, now_ms, quote_name};
use serde::Serialize;

use crate::context::Context;
use crate::error::CliError;
use crate::output::{Report, StyledLine, TextStyle};

/// A name or a type that is wider than this does not affect the alignment of other lines.
const MAX_ALIGNED_WIDTH: usize = 48;

#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  firn schema events
  firn schema events --at 2024-01-31 --format jsonl")]
pub(crate) struct SchemaArgs {
    /// The table
    table: String,
    /// The schema that a read uses at this snapshot ID, branch, tag or time
    #[arg(long, value_name = "SNAPSHOT|REF|TIME")]
    at: Option<String>,
    #[command(flatten)]
    report: Report,
}

type Aliases = HashMap<FieldId, Vec<String>>;

/// A field at any depth.
#[derive(Serialize)]
struct FieldRecord<'a> {
    schema_id: i32,
    field_id: FieldId,
    column: String,
    #[serde(rename = "type")]
    ty: String,
    required: bool,
    identifier: bool,
    initial_default: Option<String>,
    write_default: Option<String>,
    comment: Option<&'a str>,
    aliases: Vec<&'a str>,
}

impl SchemaArgs {
    pub(super) async fn run(self, context: &Context) -> Result<(), CliError> {
        let table = context.load_table(&self.table).await?;
        let metadata = table.metadata();
        let at = self.at.as_ref().map_or(At::Current, |at| At::parse(at, metadata));
        let schema = metadata.version_at(&at)?.schema;
        let mut aliases = Aliases::new();
        for alias in Alias::all(metadata.properties()).filter(|alias| alias.is_live(now_ms())) {
            aliases.entry(alias.field_id).or_default().push(alias.name);
        }
        let mut rows = schema.walk().map(|field| FieldRecord::new(field, &schema, &aliases));
        if self.report.is_jsonl() {
            return rows.try_for_each(|row| self.report.print_json(&row));
        }
        let name = table.name().map_or_else(|| self.table.clone(), ToString::to_string);
        let (summary, layout) = describe_schema(metadata, &schema);
        let heading =
            StyledLine::new(TextStyle::Bold, name).append(TextStyle::Normal, format_args!(": {summary}"));
        let lines = [heading].into_iter().chain(format_tree(&schema, &rows.collect::<Vec<_>>()));
        self.report.print_lines(lines.chain(layout.into_iter().map(StyledLine::from)))
    }
}

/// Formats one line for each of `rows`, which are in the order of [`Schema::walk`].
fn format_tree(schema: &Schema, rows: &[FieldRecord<'_>]) -> Vec<StyledLine> {
    fn collect_labels(fields: &[Field], indent: &str, labels: &mut Vec<(String, String)>) {
        for (index, field) in fields.iter().enumerate() {
            let (connector, child_indent) =
                if index + 1 == fields.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            labels.push((format!("{indent}{connector}"), quote_name(&field.name).into()));
            collect_labels(field.ty.children(), &format!("{indent}{child_indent}"), labels);
        }
    }
    let mut labels = Vec::new();
    collect_labels(schema.fields(), "", &mut labels);
    let name_padding = compute_padding(
        labels.iter().map(|(connector, name)| measure_text_width(connector) + measure_text_width(name)),
    );
    let type_padding = compute_padding(rows.iter().map(|row| measure_text_width(&row.ty)));
    let format_line = |(index, ((connector, name), row)): (usize, (&(String, String), &FieldRecord<'_>))| {
        StyledLine::new(TextStyle::Dim, connector)
            .append(TextStyle::Normal, format_args!("{name}{}", name_padding[index]))
            .append(TextStyle::Accent, &row.ty)
            .append(TextStyle::Dim, format_args!("{}field {}", type_padding[index], row.field_id))
            .append(
                TextStyle::Normal,
                row.format_attributes().map(|attribute| format!("; {attribute}")).collect::<String>(),
            )
    };
    labels.iter().zip(rows).enumerate().map(format_line).collect()
}

/// Returns the padding that aligns the text after each cell of these `widths`.
fn compute_padding(widths: impl Iterator<Item = usize> + Clone) -> Vec<String> {
    let max_width = widths.clone().filter(|width| *width <= MAX_ALIGNED_WIDTH).max().unwrap_or(0);
    widths.map(|width| " ".repeat(max_width.saturating_sub(width) + 2)).collect()
}

impl<'a> FieldRecord<'a> {
    fn new(field: &'a Field, schema: &Schema, aliases: &'a Aliases) -> Self {
        let format_default = |value: &Option<Value>| value.as_ref().map(|value| value.to_text(&field.ty));
        let aliases = aliases.get(&field.id).into_iter().flatten().map(String::as_str);
        Self {
            schema_id: schema.id(),
            field_id: field.id,
            column: schema.path_of(field.id).unwrap_or_default().to_string(),
            ty: firn_evolution::type_name(&field.ty),
            required: field.required,
            identifier: schema.identifier_field_ids().contains(&field.id),
            initial_default: format_default(&field.initial_default),
            write_default: format_default(&field.write_default),
            comment: field.doc.as_deref(),
            aliases: aliases.filter(|alias| *alias != field.name).collect(),
        }
    }

    fn format_attributes(&self) -> impl Iterator<Item = String> {
        let distinct_initial_default =
            self.initial_default.as_ref().filter(|_| self.initial_default != self.write_default);
        let format_attributes = [
            self.required.then(|| "not null".into()),
            self.identifier.then(|| "identifier".into()),
            self.write_default.as_ref().map(|value| format!("default {value}")),
            distinct_initial_default.map(|value| format!("{value} in older rows")),
            (!self.aliases.is_empty()).then(|| format!("alias {}", self.aliases.join(", "))),
            self.comment.map(String::from),
        ];
        format_attributes.into_iter().flatten()
    }
}

/// Returns a summary of `schema` and, if it is the current one, lines for the partition spec and the sort order.
fn describe_schema(table: &TableMetadata, schema: &Schema) -> (String, Vec<String>) {
    let current = table.current_schema().id();
    if schema.id() != current {
        return (format!("schema {}; the current one is {current}", schema.id()), Vec::new());
    }
    let format_list = |label: &str, items: Vec<String>| {
        (!items.is_empty()).then(|| format!("{label} {}", items.join(", ")))
    };
    let layout = [
        format_list("partitioned by", partition_terms(table).iter().map(ToString::to_string).collect()),
        format_list("sorted by", sort_keys(table).iter().map(ToString::to_string).collect()),
    ];
    (
        format!("schema {current}, format version {}", table.format_version()),
        layout.into_iter().flatten().collect(),
    )
}
