//! Binds references to columns and to their nested fields.

use firn_spec::{Literal, NameHint, Type, Warning, quote_name};
use sqlparser::ast::{
    AccessExpr, Expr, Ident, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens,
    Spanned, Subscript,
};

use super::Binder;
use super::columns::Columns;
use super::expr::get_element_origin;
use super::scope::{self, BoundColumn, ColumnMatch, FieldOrigin};
use crate::syntax::nodes;
use crate::{Error, Reference, Result};

impl Binder<'_> {
    /// Binds an identifier, or a chain of field accesses and subscripts, and returns the value that it refers to.
    pub(super) fn bind_access(&mut self, expr: Expr) -> Result<BoundColumn> {
        let (root, mut chain) = match expr {
            Expr::CompoundFieldAccess { root, access_chain } => (*root, access_chain),
            other => (other, Vec::new()),
        };
        let mut parts = match root {
            Expr::Identifier(name) => vec![name],
            Expr::CompoundIdentifier(parts) => parts,
            mut other => {
                let name = other.to_string();
                let origin = self.bind_value(&mut other)?;
                return self.bind_access_chain(
                    BoundColumn { expr: other, origin, ..BoundColumn::unqualified(&name) },
                    chain,
                );
            }
        };
        while let Some(AccessExpr::Dot(Expr::Identifier(name))) = chain.first() {
            parts.push(name.clone());
            chain.remove(0);
        }
        let (column, consumed_count) = self.resolve_column(&parts)?;
        let fields = parts.drain(consumed_count..).map(|name| AccessExpr::Dot(Expr::Identifier(name)));
        self.bind_access_chain(column, fields.chain(chain).collect())
    }

    /// Resolves a prefix of `parts` to a column. Returns the column and the length of that prefix.
    fn resolve_column(&mut self, parts: &[Ident]) -> Result<(BoundColumn, usize)> {
        let mut qualified_error = None;
        for scope in self.scopes.iter().rev() {
            for qualifiers in (1..parts.len()).rev() {
                let Some(relation) = scope.find_relation(&parts[..qualifiers])? else { continue };
                let name = &parts[qualifiers];
                match scope::find_column(&relation.columns, name)? {
                    Some(found) => return Ok((self.record_match(found, name), qualifiers + 1)),
                    None => {
                        qualified_error = qualified_error
                            .or_else(|| Some(scope::create_unknown_column_error(&relation.columns, name)))
                    }
                }
            }
            if let Some(found) = scope::find_column(&scope.columns, &parts[0])? {
                return Ok((self.record_match(found, &parts[0]), 1));
            }
            if qualified_error.is_some() {
                break;
            }
        }
        Err(qualified_error.unwrap_or_else(|| {
            let columns: Vec<_> =
                self.scopes.iter().rev().flat_map(|scope| scope.columns.iter().cloned()).collect();
            let relations = self.scopes.iter().rev().flat_map(|scope| &scope.relations);
            let tables: Vec<_> =
                relations.filter_map(|relation| Some(quote_name(relation.name.last()?))).collect();
            match scope::create_unknown_column_error(&columns, &parts[0]) {
                Error::UnknownColumn {
                    source: firn_spec::Error::UnknownColumn { path, hint: NameHint::Candidates(_) },
                    ..
                } if parts.len() > 1 && !tables.is_empty() => Error::at(
                    parts[0].span.start,
                    format!("no table or column {path}; FROM has {}", tables.join(", ")),
                ),
                unknown => unknown,
            }
        }))
    }

    /// Resolves `name` among `columns`, and returns the column and its index.
    pub(super) fn resolve_among(&self, columns: &Columns, name: &Ident) -> Result<(BoundColumn, usize)> {
        let found = scope::find_column(columns, name)?
            .ok_or_else(|| scope::create_unknown_column_error(columns, name))?;
        let index = found.index;
        Ok((self.record_match(found, name), index))
    }

    /// Records a reference to the matched column, and returns the column.
    pub(super) fn record_match(
        &self,
        ColumnMatch { mut column, alias, .. }: ColumnMatch,
        name: &Ident,
    ) -> BoundColumn {
        if let Some(origin) = column.origin.as_ref().filter(|_| column.is_inherited || alias.is_some()) {
            self.record_field_reference(origin, name, alias);
        }
        if let Expr::CompoundIdentifier(parts) = &mut column.expr {
            parts.iter_mut().for_each(|part| part.span = name.span);
        }
        BoundColumn { is_hidden: false, ..column }
    }

    fn record_field_reference(&self, origin: &FieldOrigin, name: &Ident, alias: Option<Warning>) {
        self.context.record_reference(Reference {
            table: origin.source.name.clone(),
            field_id: origin.field_id,
            written: name.value.clone(),
            via_alias: alias.is_some(),
            span: name.span,
        });
        alias.into_iter().for_each(|warning| self.context.warn(warning));
    }

    fn bind_access_chain(&mut self, mut column: BoundColumn, chain: Vec<AccessExpr>) -> Result<BoundColumn> {
        // The lists that a field access has entered, each with the lambda variable for its element.
        let mut lists = Vec::new();
        for accessor in chain {
            match &accessor {
                AccessExpr::Dot(Expr::Identifier(name)) if enter_lists(&mut column, name, &mut lists) => {
                    continue;
                }
                AccessExpr::Dot(_) => {}
                AccessExpr::Subscript(_) => leave_lists(&mut column, &mut lists),
            }
            let parent = column.origin.take();
            let ty = parent.as_ref().and_then(FieldOrigin::field).map(|field| &field.ty);
            column.is_inherited = false;
            let subscript = match (accessor, create_subscript_parser(ty)) {
                (AccessExpr::Dot(Expr::Identifier(name)), _) => {
                    self.bind_struct_field(&mut column, parent.as_ref(), name)?
                }
                (AccessExpr::Dot(other), _) => {
                    return Err(Error::at(
                        other.span().start,
                        format!("expected a field's name, found `{other}`"),
                    ));
                }
                (AccessExpr::Subscript(Subscript::Index { index }), as_name)
                    if let Some(name) = as_name(&index) =>
                {
                    self.bind_struct_field(&mut column, parent.as_ref(), name)?
                }
                (AccessExpr::Subscript(mut subscript), _) => {
                    column.name = format!("{}[{subscript}]", column.name);
                    if let Subscript::Index { index } = &subscript {
                        if matches!(ty, Some(Type::List(_)))
                            && nodes::as_literal(index) == Some(Literal::from(0))
                        {
                            return Err(Error::at(
                                index.span().start,
                                "a list's first element is [1], not [0]",
                            ));
                        }
                        let member = ty.and_then(|ty| ty.children().last());
                        column.origin = parent.as_ref().zip(member).map(|(parent, member)| parent.at(member));
                    }
                    self.bind_expressions(&mut subscript)?;
                    subscript
                }
            };
            let access_chain = vec![AccessExpr::Subscript(subscript)];
            column.expr = Expr::CompoundFieldAccess { root: Box::new(column.expr), access_chain };
        }
        leave_lists(&mut column, &mut lists);
        Ok(column)
    }

    /// Binds an access to the struct field `name`. If `parent` is `None`, the planner resolves it against the Arrow
    /// type.
    fn bind_struct_field(
        &self,
        column: &mut BoundColumn,
        parent: Option<&FieldOrigin>,
        name: Ident,
    ) -> Result<Subscript> {
        let mut exact_name = name.value.clone();
        column.name.clone_from(&exact_name);
        if let Some((parent, field)) = parent.and_then(|parent| Some((parent, parent.field()?))) {
            let path = parent.source.version.schema.path_of(field.id).unwrap_or_default();
            let reject =
                |description: String| Err(Error::at(name.span.start, format!("{path} is {description}")));
            match &field.ty {
                Type::Struct(_) => {}
                Type::Map(_) => return reject(format!("a map; write {path}['key'], or map_values({path})")),
                Type::Variant => return reject(format!("a variant; write {path}:{name}")),
                other => return reject(format!("of type {other}, which has no fields")),
            }
            let names = parent.names();
            let child = names
                .resolve(&path.child(&name.value))
                .map_err(|source| Error::UnknownColumn { source, span: Some(name.span) })?;
            let alias = names.take_warnings().pop();
            exact_name.clone_from(&child.name);
            if alias.is_none() {
                column.name.clone_from(&exact_name);
                column.is_inherited = true;
            }
            self.record_field_reference(column.origin.insert(parent.at(child)), &name, alias);
        }
        Ok(Subscript::Index { index: nodes::string(exact_name) })
    }
}

/// Descends from lists to their elements, as in `xs.y`. Returns whether `name` is `element`, and is thus consumed.
fn enter_lists(column: &mut BoundColumn, name: &Ident, lists: &mut Vec<(Expr, Ident)>) -> bool {
    while let Some(element) = column.origin.as_ref().and_then(get_element_origin) {
        let variable = nodes::quoted(format!("element {}", lists.len()));
        lists.push((std::mem::replace(&mut column.expr, Expr::Identifier(variable.clone())), variable));
        column.origin = Some(element);
        if name.value.eq_ignore_ascii_case("element") {
            return true;
        }
    }
    false
}

fn leave_lists(column: &mut BoundColumn, lists: &mut Vec<(Expr, Ident)>) {
    while let Some((list, name)) = lists.pop() {
        let params = OneOrManyWithParens::One(LambdaFunctionParameter { name, data_type: None });
        let lambda =
            LambdaFunction { params, body: Box::new(column.expr.clone()), syntax: LambdaSyntax::Arrow };
        column.expr = nodes::mark_typed(nodes::call("array_transform", [list, Expr::Lambda(lambda)]));
        column.origin = None;
        column.is_inherited = false;
    }
}

/// Returns a function that converts the `'x'` of `s['x']` to an identifier, provided that `ty` is a struct.
fn create_subscript_parser(ty: Option<&Type>) -> impl Fn(&Expr) -> Option<Ident> {
    let is_struct = matches!(ty, Some(Type::Struct(_)));
    move |index| match nodes::as_literal(index) {
        Some(Literal::String(name)) if is_struct => {
            Some(Ident::with_quote_and_span('\'', index.span(), name))
        }
        _ => None,
    }
}

pub(super) fn build_field_access(parent: Expr, name: &str) -> Expr {
    let access_chain = vec![AccessExpr::Subscript(Subscript::Index { index: nodes::string(name) })];
    Expr::CompoundFieldAccess { root: Box::new(parent), access_chain }
}
