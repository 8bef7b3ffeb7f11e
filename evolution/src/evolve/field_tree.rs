//! A mutable tree of a schema's fields. The cost of an edit is independent of the number of siblings.

use std::iter::successors;

use firn_spec::{ColumnPath, Error, Field, FieldId, Result, Type, find_by_name, fold_name};
use foldhash::HashMap;

/// An arena of fields under an unnamed root struct. Siblings form a doubly linked list.
pub(super) struct FieldTree {
    nodes: Vec<Node>,
    /// The nodes by parent and case-folded name.
    by_name: HashMap<(NodeId, String), Vec<NodeId>>,
    by_id: HashMap<FieldId, NodeId>,
}

/// The index of a node in a [`FieldTree`], which is stable across moves and renames.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(usize);

impl NodeId {
    pub(super) const ROOT: Self = Self(0);
}

struct Node {
    /// The field without its children, which are separate nodes.
    field: Field,
    parent: NodeId,
    previous: Option<NodeId>,
    next: Option<NodeId>,
    first_child: Option<NodeId>,
    last_child: Option<NodeId>,
}

impl Node {
    fn new(field: Field, parent: NodeId) -> Self {
        Self { field, parent, previous: None, next: None, first_child: None, last_child: None }
    }
}

impl FieldTree {
    pub(super) fn new(fields: Vec<Field>) -> Self {
        let root = Node::new(Field::required(-1, "", Type::Unknown), NodeId::ROOT);
        let mut tree = Self { nodes: vec![root], by_name: HashMap::default(), by_id: HashMap::default() };
        tree.set_type(NodeId::ROOT, Type::Struct(fields));
        tree
    }

    /// Returns the field without its children. [`FieldTree::build_field`] includes them.
    pub(super) fn field(&self, node: NodeId) -> &Field {
        &self.nodes[node.0].field
    }

    /// Mutable access to a field. The caller must not change its ID, name or type, which the tree indexes.
    pub(super) fn field_mut(&mut self, node: NodeId) -> &mut Field {
        &mut self.nodes[node.0].field
    }

    /// Builds the field with all of its descendants.
    pub(super) fn build_field(&self, node: NodeId) -> Field {
        let mut field = self.field(node).clone();
        let children = self.build_children(node);
        match &mut field.ty {
            Type::Struct(fields) => *fields = children,
            other => other.children_mut().iter_mut().zip(children).for_each(|(slot, member)| *slot = member),
        }
        field
    }

    pub(super) fn build_children(&self, parent: NodeId) -> Vec<Field> {
        self.children(parent).map(|child| self.build_field(child)).collect()
    }

    pub(super) fn parent(&self, node: NodeId) -> NodeId {
        self.nodes[node.0].parent
    }

    pub(super) fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        successors(self.nodes[parent.0].first_child, |child| self.nodes[child.0].next)
    }

    pub(super) fn last_child(&self, parent: NodeId) -> Option<NodeId> {
        self.nodes[parent.0].last_child
    }

    /// The previous sibling.
    pub(super) fn previous(&self, node: NodeId) -> Option<NodeId> {
        self.nodes[node.0].previous
    }

    /// The child of `parent` after `previous`, or the first child if `previous` is `None`.
    pub(super) fn next(&self, parent: NodeId, previous: Option<NodeId>) -> Option<NodeId> {
        previous.map_or(self.nodes[parent.0].first_child, |previous| self.nodes[previous.0].next)
    }

    /// `node` and its ancestors, nearest first, excluding the root.
    pub(super) fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        successors(Some(node), |node| Some(self.parent(*node))).take_while(|node| *node != NodeId::ROOT)
    }

    pub(super) fn path(&self, node: NodeId) -> ColumnPath {
        let names: Vec<_> = self.ancestry(node).map(|node| &self.field(node).name).collect();
        ColumnPath::new(names.into_iter().rev())
    }

    pub(super) fn is_in_map_key(&self, node: NodeId) -> bool {
        self.ancestry(node).any(|node| {
            matches!(self.field(self.parent(node)).ty, Type::Map(_)) && self.previous(node).is_none()
        })
    }

    /// The child of `parent` that has this ID.
    pub(super) fn find_child_by_id(&self, parent: NodeId, id: FieldId) -> Option<NodeId> {
        self.by_id.get(&id).copied().filter(|node| self.parent(*node) == parent)
    }

    /// Finds the child of `parent` that matches `name` exactly or else case-insensitively.
    pub(super) fn find_child(&self, parent: NodeId, name: &str) -> Result<Option<NodeId>> {
        let candidates = self.by_name.get(&(parent, fold_name(name).into())).into_iter().flatten();
        let candidates: Vec<_> = candidates.map(|node| (*node, &self.field(*node).name)).collect();
        let found = find_by_name(&candidates, name, |(_, name)| name).map_err(|candidates| {
            Error::AmbiguousColumn { path: self.path(parent).child(name), candidates }
        })?;
        Ok(found.map(|(node, _)| *node))
    }

    /// Resolves `column` like `Names`, without building a schema for each change.
    pub(super) fn resolve_node(&self, column: &ColumnPath) -> Result<Option<NodeId>> {
        let mut node = NodeId::ROOT;
        for name in column.parts() {
            node = loop {
                if let Some(child) = self.find_child(node, name)? {
                    break child;
                }
                match self.element_or_value(node).filter(|member| self.field(*member).ty.is_nested()) {
                    Some(member) => node = member,
                    None => return Ok(None),
                }
            };
        }
        Ok((node != NodeId::ROOT).then_some(node))
    }

    /// A list's element or a map's value.
    pub(super) fn element_or_value(&self, node: NodeId) -> Option<NodeId> {
        self.last_child(node).filter(|_| !matches!(self.field(node).ty, Type::Struct(_)))
    }

    /// Inserts `field` after `previous`, or first if `previous` is `None`.
    pub(super) fn insert(&mut self, parent: NodeId, previous: Option<NodeId>, mut field: Field) -> NodeId {
        let node = NodeId(self.nodes.len());
        let ty = std::mem::replace(&mut field.ty, Type::Unknown);
        self.by_id.insert(field.id, node);
        self.nodes.push(Node::new(field, parent));
        self.name_bucket(node).push(node);
        self.link(node, previous);
        self.set_type(node, ty);
        node
    }

    /// Sets the type of a node that has no children, and inserts the children of `ty`.
    pub(super) fn set_type(&mut self, node: NodeId, mut ty: Type) {
        let take_child = |member| std::mem::replace(member, Field::optional(0, "", Type::Unknown));
        let children = match &mut ty {
            Type::Struct(fields) => std::mem::take(fields),
            other => other.children_mut().iter_mut().map(take_child).collect(),
        };
        self.field_mut(node).ty = ty;
        for field in children {
            self.insert(node, self.last_child(node), field);
        }
    }

    pub(super) fn remove(&mut self, node: NodeId) {
        self.unlink(node);
        self.name_bucket(node).retain(|other| *other != node);
        self.by_id.remove(&self.nodes[node.0].field.id);
    }

    /// Renames a field and returns its former name.
    pub(super) fn rename(&mut self, node: NodeId, name: &str) -> String {
        self.name_bucket(node).retain(|other| *other != node);
        let former_name = std::mem::replace(&mut self.field_mut(node).name, name.into());
        self.name_bucket(node).push(node);
        former_name
    }

    /// Moves a field after the sibling `previous`, or first if `previous` is `None`.
    pub(super) fn move_after(&mut self, node: NodeId, previous: Option<NodeId>) {
        if previous != Some(node) {
            self.unlink(node);
            self.link(node, previous);
        }
    }

    fn name_bucket(&mut self, node: NodeId) -> &mut Vec<NodeId> {
        self.by_name.entry((self.parent(node), fold_name(&self.field(node).name).into())).or_default()
    }

    fn link(&mut self, node: NodeId, previous: Option<NodeId>) {
        let parent = self.parent(node);
        let next = self.next(self.parent(node), previous);
        self.connect(parent, previous, Some(node));
        self.connect(parent, Some(node), next);
    }

    fn unlink(&mut self, node: NodeId) {
        let Node { parent, previous, next, .. } = self.nodes[node.0];
        self.connect(parent, previous, next);
    }

    /// Makes two children adjacent. `None` is the start or the end of the sibling list.
    fn connect(&mut self, parent: NodeId, left: Option<NodeId>, right: Option<NodeId>) {
        match left {
            Some(left) => self.nodes[left.0].next = right,
            None => self.nodes[parent.0].first_child = right,
        }
        match right {
            Some(right) => self.nodes[right.0].previous = left,
            None => self.nodes[parent.0].last_child = left,
        }
    }
}
