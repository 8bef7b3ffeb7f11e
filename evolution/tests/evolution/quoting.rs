//! For any name or comment, generated statements round-trip and contain no control character.

use firn_evolution::sql::show_create_table;
use firn_evolution::{AliasPolicy, Change, PartitionTerm, Position, SortKey};
use firn_spec::{
    ColumnPath, Field, NullOrder, PartitionField, PartitionSpec, Schema, SortDirection, TableDefinition,
    TableMetadata, Transform, Type, Value,
};

use crate::support::{parse_clauses, parse_statement, to_strings};

const SYMBOLS: &str = "..|../x|a.b|a\"b|a'b|a`b|a\\|\\\"|%2F|a;DROP TABLE t|a--|a/*|a), b|a\nb|a\r|\t|\0|\u{1b}[2J|\
    \u{9b}2J|\u{202e}é|U&\"\\0041\"|\\0041\u{7}| ";
const WORDS: &str = "add alias alter after before change column columns comment date day default desc drop exists \
    field first identifier if key last like modify not null nulls partition primary properties rename renamed \
    replace restore set to type u unordered void with write x";

fn names() -> impl Iterator<Item = &'static str> {
    SYMBOLS.split('|').chain(WORDS.split(' '))
}

#[track_caller]
fn assert_no_control_characters(sql: &str) {
    assert!(
        !sql.contains(|c: char| (c.is_control() && c != '\n' && c != '\t') || c == '\u{202e}'),
        "{sql:?}"
    );
}

#[test]
fn show_create_table_gives_the_same_table() {
    for name in names() {
        let text = |id| Field {
            doc: Some(name.into()),
            write_default: Some(Value::String(name.into())),
            ..Field::required(id, name, Type::String)
        };
        let fields = vec![text(1), Field::optional(2, "s", Type::Struct(vec![text(3)]))];
        let definition = TableDefinition {
            spec: PartitionSpec::new(vec![
                PartitionField::new(1, 1000, name, Transform::Identity),
                PartitionField::new(3, 1001, format!("{name}2"), Transform::Bucket(2)),
            ]),
            properties: [(format!("k{name}"), name.into()), ("comment".into(), name.into())].into(),
            ..TableDefinition::new(Schema::new(fields).with_identifier_fields(vec![1]))
        };
        let table = TableMetadata::create("/t", &definition).unwrap();
        let sql = show_create_table("t", &table);
        assert_no_control_characters(&sql);
        let copy = TableMetadata::create("/t", &parse_statement(&sql).definition(None).unwrap()).unwrap();
        assert_eq!(
            (copy.current_schema(), copy.default_spec(), copy.properties()),
            (table.current_schema(), table.default_spec(), table.properties()),
            "{sql}"
        );
    }
}

#[test]
fn each_clause_of_a_migration_gives_the_same_change() {
    for name in names() {
        let column = || ColumnPath::from(name);
        let term =
            || PartitionTerm { name: Some(name.into()), ..PartitionTerm::new(Transform::Identity, name) };
        let direction = SortDirection::Asc;
        let null_order = NullOrder::NullsLast;
        let key = || SortKey { transform: Transform::Identity, column: column(), direction, null_order };
        let migration = vec![
            Change::drop_column(name),
            Change::RenameColumn {
                column: column(),
                new_name: name.into(),
                old_name: AliasPolicy::Alias,
                if_exists: true,
            },
            Change::MoveColumn { column: column(), position: Position::After(column()) },
            Change::set_type([name, name], Type::Long),
            Change::SetComment { column: column(), comment: Some(name.into()) },
            Change::SetDefault { column: column(), default: name.into() },
            Change::RestoreColumn { column: column(), field_id: Some(1), new_name: Some(name.into()) },
            Change::DropAlias { alias: column(), if_exists: false },
            Change::SetIdentifierFields(vec![column(), column()]),
            Change::AddPartitionField(term()),
            Change::SetPartitioning(vec![term(), term()]),
            Change::SetSortOrder(vec![key(), key()]),
            Change::set_property(name, name),
            Change::UnsetProperties(vec![name.into()]),
        ];
        let sql = to_strings(&migration).join(",\n");
        assert_no_control_characters(&sql);
        assert_eq!(parse_clauses(&sql), migration, "{sql}");
        let added = parse_clauses(&Change::add_column([name, name], Type::Int).to_string());
        assert!(
            matches!(&added[..], [Change::AddColumn { parent, field, .. }] if *parent == column() && field.name == name)
        );
    }
}
