//! Constructors and matchers for the nodes of sqlparser's syntax tree.

use std::ops::ControlFlow;

use firn_spec::sql::{parse_type, type_to_sql};
use firn_spec::{Literal, Type};
use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, Query, SetExpr, TableAlias, TableFactor, UnaryOperator, Value,
    Visit, Visitor,
};

use super::Narrowing;

/// The marker functions that represent casts in a bound query. The second argument is the SQL name of the type.
pub(crate) const CAST: &str = "firn_cast";
pub(crate) const TRY_CAST: &str = "firn_try_cast";
/// Wraps a cast to a [`Narrowing`], whose text is the second argument. The third is true for `TRY_CAST`.
pub(crate) const NARROW: &str = "firn_narrow";
pub(crate) const TYPE_OF: &str = "firn_typeof";
/// Wraps an expression for which DataFusion has no planner hook, so that Firn's expression planner sees it.
pub(crate) const TYPED: &str = "firn_typed";
/// Wraps a search of a list. The second argument is the list.
pub(crate) const LIST_SEARCH: &str = "firn_beside_null";

pub(crate) fn mark_typed(expr: Expr) -> Expr {
    call(TYPED, [expr])
}

pub(crate) fn null() -> Expr {
    Expr::value(Value::Null)
}

pub(crate) fn string(text: impl Into<String>) -> Expr {
    Expr::value(Value::SingleQuotedString(text.into()))
}

pub(crate) fn number(digits: impl ToString) -> Expr {
    Expr::value(Value::Number(digits.to_string(), false))
}

/// Returns a quoted identifier.
pub(crate) fn quoted(name: impl Into<String>) -> Ident {
    Ident::with_quote('"', name)
}

pub(crate) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

/// Combines the operands of `AND` or `OR` into a balanced tree.
pub(crate) fn build_balanced_tree(mut operands: Vec<Expr>, op: &BinaryOperator) -> Option<Expr> {
    if operands.len() < 2 {
        return operands.pop();
    }
    let right = operands.split_off(operands.len().div_ceil(2));
    Some(binary(build_balanced_tree(operands, op)?, op.clone(), build_balanced_tree(right, op)?))
}

pub(crate) fn call(name: impl Into<Ident>, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments.into_iter().map(|argument| FunctionArg::Unnamed(argument.into())).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![name.into()]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: vec![],
        }),
        within_group: vec![],
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// The lower-case name and the arguments of a call that has no other clause.
pub(crate) fn as_simple_call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let Expr::Function(Function {
        name,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList { duplicate_treatment: None, args, clauses }),
        within_group,
        filter: None,
        null_treatment: None,
        over: None,
        ..
    }) = expr
    else {
        return None;
    };
    let arguments = args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    if !clauses.is_empty() || !within_group.is_empty() {
        return None;
    }
    Some((name.to_string().to_ascii_lowercase(), arguments.collect::<Option<_>>()?))
}

/// Returns a cast whose type is stored as Firn's SQL type name, which [`cast_type`] parses.
pub(crate) fn cast(expr: Expr, ty: &Type, kind: CastKind) -> Expr {
    narrow_cast(expr, ty, None, kind)
}

/// A cast whose narrowing is kept for [`cast_narrowing`] to read back.
pub(crate) fn narrow_cast(expr: Expr, ty: &Type, narrowing: Option<Narrowing>, kind: CastKind) -> Expr {
    let (name, modifiers) = match narrowing {
        Some(Narrowing::FractionalDigits(digits)) => (type_to_sql(ty), vec![digits.to_string()]),
        Some(integer) => (integer.to_string(), Vec::new()),
        None => (type_to_sql(ty), Vec::new()),
    };
    let data_type = DataType::Custom(ObjectName::from(vec![Ident::new(name)]), modifiers);
    Expr::Cast { kind, expr: Box::new(expr), data_type, format: None }
}

pub(crate) fn cast_type(data_type: &DataType) -> Option<Type> {
    match data_type {
        DataType::Custom(name, _) => parse_type(&name.to_string()).ok(),
        _ => None,
    }
}

pub(crate) fn cast_narrowing(data_type: &DataType) -> Option<Narrowing> {
    match data_type {
        DataType::Custom(name, modifiers) => Narrowing::parse(modifiers.first().unwrap_or(&name.to_string())),
        _ => None,
    }
}

/// Returns the literal that `expr` denotes, after applying any lossless casts.
pub(crate) fn as_literal(expr: &Expr) -> Option<Literal> {
    Some(match expr {
        Expr::Value(value) => match &value.value {
            Value::Null => Literal::Null,
            Value::Boolean(value) => Literal::Boolean(*value),
            Value::Number(digits, _) => Literal::Number(digits.clone()),
            Value::HexStringLiteral(digits) => match firn_spec::Value::parse(digits, &Type::Binary).ok()? {
                firn_spec::Value::Bytes(bytes) => Literal::Bytes(bytes),
                _ => return None,
            },
            Value::SingleQuotedString(text)
            | Value::EscapedStringLiteral(text)
            | Value::UnicodeStringLiteral(text)
            | Value::NationalStringLiteral(text) => Literal::String(text.clone()),
            _ => return None,
        },
        Expr::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => match &**expr {
            Expr::Value(value) if let Value::Number(digits, _) = &value.value => {
                Literal::Number(format!("{sign}{digits}"))
            }
            _ => return None,
        },
        Expr::Nested(inner) => as_literal(inner)?,
        Expr::Cast { expr, data_type, .. } if cast_narrowing(data_type).is_none() => {
            let ty = cast_type(data_type)?;
            as_literal(expr)?.to_value(&ty).ok()?.map_or(Literal::Null, |value| Literal::Typed(value, ty))
        }
        _ => return None,
    })
}

/// Whether `expr` is the keyword `word`, which the parser read as a column name.
pub(crate) fn is_word(expr: &Expr, word: &str) -> bool {
    matches!(expr, Expr::Identifier(name) if name.quote_style.is_none() && name.value.eq_ignore_ascii_case(word))
}

pub(crate) fn query(body: SetExpr) -> Query {
    Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: vec![],
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: vec![],
    }
}

pub(crate) fn alias(name: Ident) -> TableAlias {
    TableAlias { explicit: true, name, columns: vec![], at: None }
}

pub(crate) fn table(name: ObjectName, alias: Option<TableAlias>) -> TableFactor {
    TableFactor::Table {
        name,
        alias,
        args: None,
        with_hints: vec![],
        version: None,
        with_ordinality: false,
        partitions: vec![],
        json_path: None,
        sample: None,
        index_hints: vec![],
    }
}

pub(crate) fn to_idents(name: &ObjectName) -> Vec<Ident> {
    name.0
        .iter()
        .map(|part| part.as_ident().cloned().unwrap_or_else(|| Ident::new(part.to_string())))
        .collect()
}

/// The elements of `[..]`, `ARRAY[..]` or `array(..)`.
pub(crate) fn as_list_elements(expr: &Expr) -> Option<Vec<&Expr>> {
    match expr {
        Expr::Array(array) => Some(array.elem.iter().collect()),
        _ => {
            let (name, arguments) = as_simple_call(expr)?;
            (name == "make_array" || name == "list_value").then_some(arguments)
        }
    }
}

/// Calls `predicate` on entering (with `true`) and on leaving each expression, until it returns true.
///
/// Each visitor type is monomorphized over the entire SQL grammar, so all read-only traversals share this one.
pub(crate) fn any_expr(tree: &impl Visit, predicate: &mut dyn FnMut(&Expr, bool) -> bool) -> bool {
    struct Search<'a>(&'a mut dyn FnMut(&Expr, bool) -> bool);

    impl Visitor for Search<'_> {
        type Break = ();

        fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
            if self.0(expr, true) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }

        fn post_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
            if self.0(expr, false) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
    tree.visit(&mut Search(predicate)).is_break()
}
