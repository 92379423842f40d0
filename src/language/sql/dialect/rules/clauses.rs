//! The structure of a query: sources, grouping, sorting and set operations.

use super::super::analysis::Referent;
use super::super::expression::Sql;
use super::super::rewriter::Rewriter;
use crate::language::sql::tokens::TokenKind;
use crate::language::sql::tree::{Node, NodeKind};

use super::super::value_type::Type;

impl<'a> Rewriter<'a> {
    pub fn clause(&mut self, node: &'a Node) {
        match node.kind {
            NodeKind::Table | NodeKind::Derived => self.source(node),
            NodeKind::SetOperation => self.set_operation(node),
            NodeKind::SortKey => self.sort_key(node),
            NodeKind::Select => {
                self.grouping(node);
                self.label_items(node);
                self.fit_dual(node);
            }
            NodeKind::Query => {
                self.recursion(node);
                self.distinct_on(node);
                self.page(node);
            }
            _ => {}
        }
    }

    fn source(&mut self, node: &Node) {
        for hint in node.all(NodeKind::Clause) {
            if self
                .tokens
                .are(hint.span.start, &["with", "(", "nolock", ")"])
                && !self.check_form("table-hint")
            {
                self.draft.replace_tokens(hint.span.clone(), "");
            }
        }
        match node.alias {
            Some(alias)
                if self.tokens.before(alias) == "as" && !self.check_form("as-table-alias") =>
            {
                self.draft.replace_tokens(alias - 1..alias, "")
            }
            None if node.kind == NodeKind::Derived && !self.check_form("unnamed-subquery") => {
                self.draft
                    .surround(node.span.clone(), "", &format!(" t_{}", node.span.start));
            }
            _ => {}
        }
        if node.kind == NodeKind::Derived
            && self.tokens.before(node.span.start) == "apply"
            && !self.check_form("apply")
        {
            self.apply_as_lateral(node);
        }
    }

    fn apply_as_lateral(&mut self, query: &Node) {
        if !self.target.supports("lateral") {
            return self.findings.note_untranslated("apply");
        }
        let start = query.span.start.saturating_sub(2);
        let is_outer = self.tokens.key(start) == "outer";
        self.draft.replace_tokens(
            start..query.span.start,
            if is_outer {
                "LEFT JOIN LATERAL"
            } else {
                "CROSS JOIN LATERAL"
            },
        );
        if is_outer {
            self.draft.surround(query.span.clone(), "", " ON 1 = 1");
        }
    }

    fn set_operation(&mut self, node: &'a Node) {
        for branch in &node.children[1..] {
            let at = branch.span.start - 1;
            match self.tokens.key(at) {
                "minus" if !self.check_form("minus") => {
                    self.draft.replace_tokens(at..at + 1, "EXCEPT")
                }
                "except" if !self.check_form("except") => {
                    self.draft.replace_tokens(at..at + 1, "MINUS")
                }
                _ => {}
            }
        }
        for branch in &node.children {
            if branch.kind == NodeKind::Group && !self.check_form("enclosed-branch") {
                self.draft.surround(
                    branch.span.clone(),
                    "SELECT * FROM ",
                    &format!(" t_{}", branch.span.start),
                );
            }
            self.page_branch(branch);
        }
    }

    fn recursion(&mut self, query: &Node) {
        let (tokens, start) = (self.tokens, query.span.start);
        if tokens.are(start, &["with", "recursive"]) {
            if !self.check_form("recursive") {
                self.draft.replace_tokens(start + 1..start + 2, "");
            }
            return;
        }
        let reads_itself = |cte: &Node| {
            let mut found = false;
            let later_branches = cte
                .children
                .last()
                .and_then(|body| body.child(NodeKind::SetOperation));
            for branch in later_branches.iter().flat_map(|union| &union.children[1..]) {
                branch.walk(&mut |node| {
                    found |= node.kind == NodeKind::Table
                        && tokens.key(node.head.start) == tokens.key(cte.head.start);
                    node.kind != NodeKind::Cte
                });
            }
            // Without RECURSIVE, the name means an outer CTE or a table if there is one.
            found
                && !self.is_cte(&tokens.folded(cte.head.start))
                && self.analysis.tables_named(cte.head.start, true).is_empty()
        };
        if !self.target.accepts("implied-recursion") && query.all(NodeKind::Cte).any(reads_itself) {
            self.check_form("implied-recursion");
            self.draft
                .replace_tokens(start..start + 1, "WITH RECURSIVE");
        }
    }

    /// Whether an enclosing query has a CTE with this folded name.
    fn is_cte(&self, name: &str) -> bool {
        let mut ctes = self
            .ancestors
            .iter()
            .flat_map(|query| query.all(NodeKind::Cte));
        ctes.any(|cte| self.tokens.folded(cte.head.start) == name)
    }

    fn fit_dual(&mut self, select: &Node) {
        let dual = &self.target.dialect.dual;
        let Some(from) = select.child(NodeKind::From) else {
            if let Some(last) = select.all(NodeKind::Item).last()
                && !dual.is_empty()
                && select.child(NodeKind::Stored).is_none()
            {
                self.findings.note_rejected();
                self.draft
                    .surround(last.span.clone(), "", &format!(" FROM {dual}"));
            }
            return;
        };
        let [table] = from.children.as_slice() else {
            return;
        };
        if table.kind != NodeKind::Table || table.span.len() != 1 || self.key(table) != "dual" {
            return;
        }
        // A query that reads columns or counts rows may well mean a table that was made just now.
        let reads_rows = select.contains(NodeKind::Name) || select.contains(NodeKind::Star);
        // An engine may keep its own DUAL in a schema that a bare name does not reach.
        let is_stored = || {
            let found = self.analysis.tables_named(table.span.start, reads_rows);
            let schemas = ["", self.analysis.request.names.default_schema()];
            found
                .iter()
                .any(|found| reads_rows || schemas.contains(&found.schema.as_str()))
        };
        let exists = !self.target.accepts("dual") && (self.is_cte("dual") || is_stored());
        if !exists && !self.check_form("dual") {
            self.draft.replace_tokens(
                from.span.clone(),
                if dual.is_empty() {
                    String::new()
                } else {
                    format!("FROM {dual}")
                },
            );
        }
    }

    /// Writes out the aliases that an expression uses. A column of the same name comes first.
    fn expand_aliases(&mut self, select: &'a Node, expression: &'a Node, form: &str) {
        let mut names = Vec::new();
        expression.walk(&mut |node| {
            if node.kind == NodeKind::Name {
                names.push(node);
            }
            node.kind != NodeKind::Query
        });
        for name in names {
            let Some(value) = self.analysis.item_meant(select, name) else {
                continue;
            };
            if matches!(self.analysis.resolve(name), Some(Referent::Value(meant)) if std::ptr::eq(meant, value))
                && select.all(NodeKind::Item).count() < 500
                && !self.check_form(form)
            {
                self.draft.replace_operand(name, self.unlabelled(value));
            }
        }
    }

    fn grouping(&mut self, select: &'a Node) {
        if let Some(having) = select.child(NodeKind::Having)
            && !self.target.accepts("having-alias")
        {
            self.expand_aliases(select, having, "having-alias");
        }
        let Some(group) = select.child(NodeKind::GroupBy) else {
            return;
        };
        for key in &group.children {
            if self.tokens.kind(key.span.start) == TokenKind::Number && key.span.len() == 1 {
                if !self.check_form("group-by-position")
                    && let Some(value) = self.analysis.item_meant(select, key)
                {
                    self.draft.replace_operand(
                        key,
                        Sql {
                            atomic: true,
                            ..self.sql(value)
                        },
                    );
                }
            } else if !self.target.accepts("group-by-alias") {
                self.expand_aliases(select, key, "group-by-alias");
            }
        }
        let (keys, end) = (group.span.start + 2..group.span.end, group.span.end);
        let is_rollup = matches!(group.children.as_slice(), [only] if only.kind == NodeKind::Call && self.key(only) == "rollup");
        if self.tokens.are(end - 2, &["with", "rollup"])
            && !self.check_form("with-rollup")
            && self.target.supports("rollup")
        {
            self.draft.replace_tokens(
                keys.clone(),
                format!("ROLLUP({})", self.draft.text(keys.start..end - 2)),
            );
        } else if is_rollup && !self.check_form("rollup") && self.target.supports("with-rollup") {
            self.draft.replace_tokens(
                keys.clone(),
                format!("{} WITH ROLLUP", self.draft.text(keys.start + 2..end - 1)),
            );
        }
    }

    fn sort_key(&mut self, key: &'a Node) {
        if self
            .ancestors
            .iter()
            .rev()
            .nth(1)
            .is_some_and(|call| self.takes_keys_apart(call))
        {
            return;
        }
        let (tokens, value) = (self.tokens, &key.children[0]);
        let query = self
            .ancestors
            .iter()
            .rev()
            .nth(1)
            .copied()
            .filter(|holder| holder.kind == NodeKind::Query);
        let select = query.and_then(|query| query.child(NodeKind::Select));
        if let Some(select) = select
            && !matches!(value.kind, NodeKind::Name | NodeKind::Literal)
            && !self.target.accepts("sort-by-alias")
        {
            self.expand_aliases(select, value, "sort-by-alias");
        }
        let descending = !key.head.is_empty() && tokens.key(key.head.start) == "desc";
        let last_by_itself = self.target.supports("nulls-sort-last")
            || self.target.supports("nulls-sort-high") != descending;
        let explicit = key.head.len() > 1;
        let meant = select.and_then(|select| self.analysis.item_meant(select, value));
        if let (Some(query), Some(select), Some(meant)) = (query, select, meant)
            && self.sorts_in_window(query, select)
        {
            self.draft.replace_operand(value, self.unlabelled(meant));
        }
        let is_paged = query.is_some_and(|query| {
            query
                .children
                .iter()
                .any(|clause| matches!(clause.kind, NodeKind::Limit | NodeKind::Fetch))
        });
        if is_paged
            && self.is_translating
            && self.target.supports("linguistic-order")
            && self.analysis.type_of(meant.unwrap_or(value)) == Type::Text
        {
            self.findings.warn(
                "Text is sorted by this database's collation, which may order \
                letter case and punctuation otherwise.",
            );
        }
        let may_differ =
            |last: bool| last != last_by_itself || self.target.supports("nulls-sort-varies");
        let nulls_last = match self.analysis.source_has("nulls-sort-high") {
            _ if explicit => tokens.key(key.head.end - 1) == "last",
            Some(high)
                if may_differ(high != descending)
                    && self.analysis.may_give_null(meant.unwrap_or(value)) =>
            {
                high != descending
            }
            None if is_paged
                && (self.target.lacks("nulls-sort-high")
                    || self.target.supports("nulls-sort-last"))
                && self.analysis.may_give_null(meant.unwrap_or(value)) =>
            {
                let place = if last_by_itself { "last" } else { "first" };
                return self.findings.warn(format!(
                    "NULLs sort {place} here, unlike on some \
                    databases, which can change the rows within the limit."
                ));
            }
            _ => return,
        };
        if explicit && self.check_form("nulls-order") {
            return;
        }
        let plain = self
            .draft
            .text(key.span.start..key.head.end - if explicit { 2 } else { 0 });
        let text = if self.target.supports("nulls-order") {
            format!(
                "{plain} NULLS {}",
                if nulls_last { "LAST" } else { "FIRST" }
            )
        } else if nulls_last == last_by_itself {
            plain
        } else {
            // A union's columns have only their names, and a position there has no expression.
            let tested = match meant {
                Some(meant) => self.unlabelled(meant),
                None if value.kind == NodeKind::Literal => {
                    return self.findings.note_untranslated("nulls");
                }
                None => self.sql(value),
            };
            let (null, other) = if nulls_last { (1, 0) } else { (0, 1) };
            format!(
                "CASE WHEN {} IS NULL THEN {null} ELSE {other} END, {plain}",
                tested.operand()
            )
        };
        self.draft.replace_tokens(key.span.clone(), text);
    }
}
